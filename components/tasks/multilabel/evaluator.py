"""A multi-label classifier's metrics."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from convpipe.components.data.examples import Example
from convpipe.components.metrics import multilabel
from convpipe.components.metrics.comparison import MetricKey, Scorecard
from convpipe.components.metrics.intervals import bootstrap
from convpipe.components.metrics.values import ClassMetrics, Metrics
from convpipe.components.tasks.base.evaluator import EvalSet, Evaluator, MetricSet
from convpipe.components.tasks.base.prediction import Calibration
from convpipe.components.tasks.classify.probing import truth_of
from convpipe.components.tasks.classify.unfamiliar import fit_unfamiliar
from convpipe.components.tasks.multilabel.prediction import Tags


class TagScores(NamedTuple):
    """Each is [examples, labels]."""

    truth: np.ndarray
    probabilities: np.ndarray
    predicted: np.ndarray

    @classmethod
    def of(cls, eval_set: EvalSet[Tags], classes: list[str] | None = None) -> "TagScores":
        """A label that the model does not know is never predicted."""
        classes = classes or eval_set.classes
        scores = [dict(zip(eval_set.classes, one.probabilities.tolist(), strict=True)) for one in eval_set.predictions]
        found = [dict(one.found()) for one in eval_set.predictions]
        probabilities = np.array([[own.get(name, 0.0) for name in classes] for own in scores])
        return cls(
            truth_of(eval_set.examples, classes),
            probabilities,
            np.array([[name in own for name in classes] for own in found]),
        )

    def by_label(self, weights: np.ndarray | None = None) -> dict[str, np.ndarray]:
        precision, recall, f1 = multilabel.precision_recall_f1(self.truth, self.predicted, weights)
        return {
            "ap": multilabel.average_precision(self.truth, self.probabilities, weights),
            "precision": precision,
            "recall": recall,
            "f1": f1,
        }

    def metrics(self, chosen: np.ndarray | slice = slice(None)) -> Metrics:
        part = TagScores(*(values[chosen] for values in self))
        right = np.where(part.truth, part.probabilities, 1 - part.probabilities)
        figures = part.by_label()
        return {
            "mean_ap": _mean(figures["ap"]),
            "f1": _mean(figures["f1"]),
            "exact_match": float((part.truth == part.predicted).all(axis=1).mean()),
            "log_loss": float(-np.log(right.clip(1e-7)).mean()),
        }


class TagEvaluator(Evaluator[Tags]):
    metrics = MetricSet(
        headline=("mean_ap", "f1"),
        monitor="mean_ap",
        higher_is_better=("mean_ap", "f1", "exact_match"),
        lower_is_better=("log_loss",),
        by_class=("ap", "precision", "recall", "f1"),
        ranks_classes="ap",
        meanings={
            "mean_ap": "how well the scores rank the images that have a label first; 1 is perfect",
            "f1": "precision and recall in one figure, as a mean over the labels",
            "exact_match": "the share of answers in which every label is right",
            "log_loss": "it grows with confident mistakes; lower is better",
        },
    )

    def measure(self, eval_set: EvalSet[Tags]) -> Metrics:
        return TagScores.of(eval_set).metrics()

    def by_class(self, eval_set: EvalSet[Tags]) -> ClassMetrics:
        return {
            metric: {
                name: value
                for name, value in zip(eval_set.classes, values.tolist(), strict=True)
                if not math.isnan(value)
            }
            for metric, values in TagScores.of(eval_set).by_label().items()
        }

    def intervals(self, eval_set: EvalSet[Tags]) -> dict[str, tuple[float, float]]:
        return bootstrap(TagScores.of(eval_set).metrics, len(eval_set.examples))

    def scorecard(self, eval_set: EvalSet[Tags], classes: list[str]) -> Scorecard:
        scores = TagScores.of(eval_set, classes)
        counts = scores.truth.sum(axis=0)

        def measure(times: np.ndarray) -> np.ndarray:
            figures = scores.by_label(times)
            return np.concatenate([[_mean(figures["ap"]), _mean(figures["f1"])], figures["ap"][counts > 0]])

        figures = dict.fromkeys((MetricKey("mean_ap"), MetricKey("f1")), len(scores.truth))
        figures |= {MetricKey("ap", name): int(count) for name, count in zip(classes, counts, strict=True) if count}
        return Scorecard(len(scores.truth), figures, measure)

    def rank(self, metrics: Metrics) -> list[float]:
        return [metrics[self.metrics.monitor], -metrics["log_loss"]]

    def fit_to_features(self, training: np.ndarray, validation: np.ndarray | None, folds: np.ndarray) -> Calibration:
        return fit_unfamiliar(training, validation, folds)

    def default_calibration(self, classes: list[str]) -> Calibration:
        return {"thresholds": [0.5] * len(classes)}

    def calibrate(self, eval_set: EvalSet[Tags], training: Sequence[Example], settings: Any) -> Calibration:
        scores = TagScores.of(eval_set)
        return {"thresholds": list(map(multilabel.best_threshold, scores.truth.T, scores.probabilities.T))}


def _mean(values: np.ndarray) -> float:
    """Over the labels that some example has."""
    return float(np.nanmean(values)) if np.isfinite(values).any() else math.nan
