"""Metrics, in NumPy."""

from components.metrics.classification import (
    accuracy,
    balanced_accuracy,
    calibration_error,
    confusion_matrix,
    precision_recall,
)
from components.metrics.intervals import bootstrap

__all__ = ["accuracy", "balanced_accuracy", "bootstrap", "calibration_error", "confusion_matrix", "precision_recall"]
