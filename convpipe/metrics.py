"""Metrics, in NumPy."""

from convpipe.components.metrics.boxsets import BoxSet
from convpipe.components.metrics.classification import (
    accuracy,
    balanced_accuracy,
    calibration_error,
    confusion_matrix,
    precision_recall,
)
from convpipe.components.metrics.coco import coco_metrics
from convpipe.components.metrics.intervals import bootstrap
from convpipe.components.metrics.voc import voc_ap

__all__ = [
    "BoxSet",
    "accuracy",
    "balanced_accuracy",
    "bootstrap",
    "calibration_error",
    "coco_metrics",
    "confusion_matrix",
    "precision_recall",
    "voc_ap",
]
