"""Metrics of several labels an example. `truth` and `scores` are [examples, labels]; `weights` count each example."""

import numpy as np


def average_precision(truth: np.ndarray, scores: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    """Of each label, as scikit-learn defines it. NaN for a label that no example has."""
    weights = np.ones(len(truth)) if weights is None else weights
    found = np.full(truth.shape[1], np.nan)
    for label, (positive, own) in enumerate(zip(truth.T, scores.T, strict=True)):
        _, rank = np.unique(-own, return_inverse=True)  # equal scores are one step
        hits, called = np.bincount(rank, weights * positive), np.bincount(rank, weights)
        if hits.any():
            found[label] = hits @ (hits.cumsum() / np.maximum(called.cumsum(), 1e-12)) / hits.sum()
    return found


def precision_recall_f1(truth: np.ndarray, predicted: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    """[3, labels]; NaN for a label that no example has."""
    weights = np.ones(len(truth)) if weights is None else weights
    hits, called, present = weights @ (truth & predicted), weights @ predicted, weights @ truth
    values = np.stack(
        [
            hits / np.maximum(called, 1e-12),
            hits / np.maximum(present, 1e-12),
            2 * hits / np.maximum(called + present, 1e-12),
        ]
    )
    return np.where(present > 0, values, np.nan)


def best_threshold(positive: np.ndarray, scores: np.ndarray, usual: float = 0.5) -> float:
    """Of those that come within a standard error of the best F1, the nearest to `usual`. Few examples decide little."""
    ordered = np.unique(scores)
    options = np.concatenate([[usual], (ordered[1:] + ordered[:-1]) / 2])
    hits, called = (len(own) - np.searchsorted(np.sort(own), options) for own in (scores[positive], scores))
    f1 = 2 * hits / np.maximum(called + positive.sum(), 1)
    good = options[f1 >= f1.max() - (f1.max() * (1 - f1.max()) / max(2 * positive.sum(), 1)) ** 0.5]
    return float(good[np.abs(good - usual).argmin()])
