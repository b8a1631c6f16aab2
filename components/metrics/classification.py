"""Classification metrics. `truth` is [N] class numbers and `probabilities` is [N, classes]."""

import numpy as np
from numpy.typing import ArrayLike

CALIBRATION_BINS = 10


def accuracy(truth: ArrayLike, predicted: ArrayLike) -> float:
    return float(np.mean(np.asarray(truth) == np.asarray(predicted)))


def balanced_accuracy(truth: ArrayLike, predicted: ArrayLike) -> float:
    """The mean recall of the classes that occur in `truth`."""
    _, numbers, counts = np.unique(truth, return_inverse=True, return_counts=True)
    return float(np.mean(np.bincount(numbers, np.asarray(truth) == np.asarray(predicted)) / counts))


def top_k_hits(truth: np.ndarray, probabilities: np.ndarray, k: int) -> np.ndarray:
    """For each example, whether its class is among the k likeliest. A tie goes to the earlier class, as in argmax."""
    own = probabilities[np.arange(len(truth)), truth][:, None]
    earlier = np.arange(probabilities.shape[1]) < truth[:, None]
    return np.asarray(((probabilities > own) | ((probabilities == own) & earlier)).sum(axis=1) < k)


def log_losses(truth: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    return -np.log(np.maximum(probabilities[np.arange(len(truth)), truth], 1e-12))


def confusion_matrix(truth: ArrayLike, predicted: ArrayLike, classes: int) -> np.ndarray:
    """Counts, with a row for each true class."""
    cells = np.asarray(truth) * classes + np.asarray(predicted)
    return np.bincount(cells, minlength=classes**2).reshape(classes, classes)


def precision_recall(confusion: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each class; NaN where it was never predicted, or never true."""
    with np.errstate(invalid="ignore"):
        return confusion.diagonal() / confusion.sum(axis=0), confusion.diagonal() / confusion.sum(axis=1)


def reliability(confidence: np.ndarray, right: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Mean confidence, accuracy and count of each bin of confidence that is not empty."""
    bins = np.minimum((confidence * CALIBRATION_BINS).astype(int), CALIBRATION_BINS - 1)
    counts = np.bincount(bins)
    used = counts > 0
    return (
        np.bincount(bins, confidence)[used] / counts[used],
        np.bincount(bins, right)[used] / counts[used],
        counts[used],
    )


def calibration_error(confidence: np.ndarray, right: np.ndarray) -> float:
    stated, observed, counts = reliability(confidence, right)
    return float(np.average(np.abs(stated - observed), weights=counts))


def fit_temperature(truth: np.ndarray, probabilities: np.ndarray) -> float:
    """The divisor of the logits that gives the least log loss."""
    logits = np.log(np.maximum(probabilities, 1e-30))
    # Platt's softened targets: a small split without a mistake must not drive the temperature to 0.
    doubt = 1 / (len(truth) + 2)
    own = logits[np.arange(len(truth)), truth]
    target = np.mean((1 - doubt) * own + doubt * (logits.sum(axis=1) - own) / (logits.shape[1] - 1))
    low, high = 0.2, 5.0
    for _ in range(20):  # the loss is least where the expected logit equals the target's
        middle = (low * high) ** 0.5
        weights = np.exp((logits - logits.max(axis=1, keepdims=True)) / middle)
        expected = np.mean((weights * logits).sum(axis=1) / weights.sum(axis=1))
        low, high = (middle, high) if expected > target else (low, middle)
    return float(low)
