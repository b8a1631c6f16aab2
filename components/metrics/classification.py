"""Classification metrics. `truth` is [N] class numbers and `probabilities` is [N, classes]."""

import numpy as np
from numpy.typing import ArrayLike

CALIBRATION_BINS = 10


def accuracy(truth: ArrayLike, predicted: ArrayLike) -> float:
    return float(np.mean(np.asarray(truth) == np.asarray(predicted)))


def effective_count(class_counts: np.ndarray) -> float:
    """How many examples a balanced accuracy is worth. Every class weighs the same, so the small ones decide."""
    return float(len(class_counts) ** 2 / np.sum(1 / class_counts))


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
    """Each class's precision and recall; NaN where it was never predicted, or never true."""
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
