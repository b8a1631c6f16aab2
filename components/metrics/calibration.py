"""What is fitted on the validation split to turn a model's scores into decisions."""

import numpy as np

OFFSET_SPREAD = 2.0  # the prior on a class's offset, in logits


def fit_temperature(truth: np.ndarray, logits: np.ndarray, weights: np.ndarray | None = None) -> float:
    """The divisor of the logits that gives the least log loss."""
    # Platt's softened targets: a small split without a mistake must not drive the temperature to 0.
    doubt = 1 / (len(truth) + 2)
    own = logits[np.arange(len(truth)), truth]
    target = np.average((1 - doubt) * own + doubt * (logits.sum(axis=1) - own) / (logits.shape[1] - 1), weights=weights)
    low, high = 0.2, 5.0
    for _ in range(20):  # the loss is least where the expected logit equals the target's
        middle = (low * high) ** 0.5
        expected = np.average((softmax(logits / middle) * logits).sum(axis=1), weights=weights)
        low, high = (middle, high) if expected > target else (low, middle)
    return float(low)


def balancing_weights(truth: np.ndarray) -> np.ndarray:
    """Every class gets the same total, which is as much evidence as the harmonic mean of the class sizes."""
    counts = np.bincount(truth)
    return np.asarray(1 / counts[truth] / np.mean(1 / counts[counts > 0]))


def fit_offsets(truth: np.ndarray, logits: np.ndarray) -> np.ndarray:
    """What to add to each class's logit for the least log loss if all classes were equally common."""
    present, truth = np.unique(truth, return_inverse=True)
    weights, fitted = balancing_weights(truth), np.zeros(len(present))
    for _ in range(60):  # Newton's method on each offset, damped because they all move at once
        probabilities = softmax(logits[:, present] + fitted)
        slope = weights @ probabilities - np.bincount(truth, weights) + fitted / OFFSET_SPREAD**2
        curvature = weights @ (probabilities * (1 - probabilities)) + 1 / OFFSET_SPREAD**2
        fitted -= np.clip(slope / curvature, -1, 1) / 2
    offsets = np.zeros(logits.shape[1])  # of an absent class nothing is known, so it stays at the others' mean
    offsets[present] = fitted - fitted.mean()
    return offsets


def threshold_for_recall(scores: np.ndarray, recall: float) -> float:
    """From the scores of a class's own examples, the threshold that new ones reach with that probability.

    A new score is equally likely to fall into any of the N + 1 gaps. If that cannot promise it, take the lowest.
    """
    allowed_below = int((1 - recall) * (len(scores) + 1) + 1e-9)
    return float(np.sort(scores)[max(allowed_below - 1, 0)] * (1 - 1e-4))  # a margin for the export's rounding


def softmax(logits: np.ndarray) -> np.ndarray:
    raised = np.exp(logits - logits.max(axis=1, keepdims=True))
    return np.asarray(raised / raised.sum(axis=1, keepdims=True))


def fit_sigmoids(truth: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Platt's scaling of each column of [examples, labels]: the scales and shifts that make logits of the scores."""
    positives = truth.sum(axis=0)
    targets = np.where(truth, (positives + 1) / (positives + 2), 1 / (len(truth) - positives + 2))
    inputs, fitted = np.stack([scores, np.ones_like(scores)], axis=-1), np.zeros((truth.shape[1], 2))
    for _ in range(30):  # Newton's method
        probabilities = 0.5 + np.tanh((inputs * fitted).sum(axis=-1) / 2) / 2
        slope = np.einsum("nl,nli->li", probabilities - targets, inputs)
        curvature = np.einsum("nl,nli,nlj->lij", probabilities * (1 - probabilities), inputs, inputs) + 1e-3 * np.eye(2)
        fitted -= np.linalg.solve(curvature, slope[..., None])[..., 0].clip(-2, 2)
    return np.maximum(fitted[:, 0], 1e-3), fitted[:, 1]
