"""A classifier's figures for the gate."""

import numpy as np

from components.metrics.comparison import Figure, Scorecard
from components.tasks.task import Outcome


def scorecard(outcome: Outcome, classes: list[str]) -> Scorecard:
    names, truth, counts = np.unique(
        [str(example.labels.name) for example in outcome.examples], return_inverse=True, return_counts=True
    )
    right = _answers_among(outcome, classes) == names[truth]

    def measure(times: np.ndarray) -> np.ndarray:
        hits, totals = np.bincount(truth, times * right), np.bincount(truth, times)
        with np.errstate(invalid="ignore"):
            return np.concatenate([[np.nanmean(hits / totals), hits.sum() / totals.sum()], hits / totals])

    # Every class weighs the same in balanced accuracy, so the small ones decide how many images it is worth.
    figures = {
        Figure("balanced_accuracy"): round(len(counts) ** 2 / np.sum(1 / counts)),
        Figure("accuracy"): len(truth),
    }
    figures |= {Figure("recall", name): count for name, count in zip(names.tolist(), counts.tolist(), strict=True)}
    return Scorecard(len(truth), figures, measure, right_or_wrong=True)


def _answers_among(outcome: Outcome, classes: list[str]) -> np.ndarray:
    """The model's own answers, or its likeliest among `classes` where that is another class."""
    allowed = np.isin(outcome.classes, classes)
    own = np.array([answer["label"].decode() for answer in outcome.answers])
    likeliest = [np.where(allowed, answer["probabilities"], -1).argmax() for answer in outcome.answers]
    return np.where(np.isin(own, classes), own, np.array(outcome.classes)[likeliest])
