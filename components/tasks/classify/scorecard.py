"""A classifier's figures for the gate."""

import numpy as np

from convpipe.components.metrics.classification import effective_count
from convpipe.components.metrics.comparison import MetricKey, Scorecard
from convpipe.components.tasks.base.evaluator import EvalSet
from convpipe.components.tasks.classify.prediction import Classification


def scorecard(eval_set: EvalSet[Classification], classes: list[str]) -> Scorecard:
    names, truth, counts = np.unique(
        [str(example.labels.name) for example in eval_set.examples], return_inverse=True, return_counts=True
    )
    right = _labels_among(eval_set, classes) == names[truth]

    def measure(times: np.ndarray) -> np.ndarray:
        hits, totals = np.bincount(truth, times * right), np.bincount(truth, times)
        with np.errstate(invalid="ignore"):
            return np.concatenate([[np.nanmean(hits / totals), hits.sum() / totals.sum()], hits / totals])

    figures = {
        MetricKey("balanced_accuracy"): round(effective_count(counts)),
        MetricKey("accuracy"): len(truth),
    }
    figures |= {MetricKey("recall", name): count for name, count in zip(names.tolist(), counts.tolist(), strict=True)}
    return Scorecard(len(truth), figures, measure, right_or_wrong=True)


def _labels_among(eval_set: EvalSet[Classification], classes: list[str]) -> np.ndarray:
    """The model's own predictions, or its likeliest among `classes` where that is another class."""
    allowed = np.isin(eval_set.classes, classes)
    own = np.array([prediction.label for prediction in eval_set.predictions])
    likeliest = [np.where(allowed, prediction.probabilities, -1).argmax() for prediction in eval_set.predictions]
    return np.where(np.isin(own, classes), own, np.array(eval_set.classes)[likeliest])
