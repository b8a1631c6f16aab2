"""A classifier's metrics."""

from collections.abc import Sequence

import numpy as np

from convpipe.components.data.examples import Example
from convpipe.components.metrics import classification
from convpipe.components.metrics.comparison import Scorecard
from convpipe.components.metrics.intervals import bootstrap, wilson
from convpipe.components.metrics.values import ClassMetrics, Metrics
from convpipe.components.tasks.base.evaluator import EvalSet, Evaluator, MetricSet
from convpipe.components.tasks.base.prediction import Calibration
from convpipe.components.tasks.base.settings import RecallSettings
from convpipe.components.tasks.classify import calibration
from convpipe.components.tasks.classify.mixtures import mixtures
from convpipe.components.tasks.classify.prediction import Classification
from convpipe.components.tasks.classify.scorecard import scorecard
from convpipe.components.tasks.classify.scores import Scores
from convpipe.components.tasks.classify.unfamiliar import fit_unfamiliar


class ClassEvaluator(Evaluator[Classification]):
    metrics = MetricSet(
        headline=("accuracy", "balanced_accuracy"),
        monitor="balanced_accuracy",
        higher_is_better=("accuracy", "balanced_accuracy", "top5_accuracy"),
        lower_is_better=("log_loss", "calibration_error"),
        by_class=("precision", "recall"),
        optional=("asked_recall", "asked_precision"),
        ranks_classes="recall",
        meanings={
            "accuracy": "the share of right answers",
            "balanced_accuracy": "the accuracy if all classes were equally common",
            "top5_accuracy": "how often the true class is among the five likeliest",
            "log_loss": "it grows with confident mistakes; lower is better",
            "calibration_error": "how far a score is from the chance of being right; lower is better",
            "asked_recall": "the share found of the classes in evaluate.recall",
            "asked_precision": "the share of right answers among those that name such a class",
        },
    )

    def measure(self, eval_set: EvalSet[Classification]) -> Metrics:
        return Scores.of(eval_set).metrics()

    def by_class(self, eval_set: EvalSet[Classification]) -> ClassMetrics:
        scores = Scores.of(eval_set)
        confusion = classification.confusion_matrix(scores.truth, scores.predicted, len(eval_set.classes))
        return {
            metric: {
                eval_set.classes[number]: float(np.nan_to_num(values[number])) for number in np.unique(scores.truth)
            }
            for metric, values in zip(self.metrics.by_class, classification.precision_recall(confusion), strict=True)
        }

    def intervals(self, eval_set: EvalSet[Classification]) -> dict[str, tuple[float, float]]:
        scores = Scores.of(eval_set)
        intervals, metrics = bootstrap(scores.metrics, len(scores.truth)), scores.metrics()
        counts = np.unique(scores.truth, return_counts=True)[1]
        worth = {"accuracy": counts.sum(), "balanced_accuracy": classification.effective_count(counts)}
        return intervals | {name: wilson(metrics[name], float(count)) for name, count in worth.items()}

    def scorecard(self, eval_set: EvalSet[Classification], classes: list[str]) -> Scorecard:
        return scorecard(eval_set, classes)

    def mixtures(self, before: EvalSet[Classification], after: EvalSet[Classification]) -> list[str]:
        return mixtures(before, after)

    def rank(self, metrics: Metrics) -> list[float]:
        return [metrics[self.metrics.monitor], -metrics["log_loss"]]

    def fit_to_features(self, training: np.ndarray, validation: np.ndarray | None, folds: np.ndarray) -> Calibration:
        return fit_unfamiliar(training, validation, folds)

    def default_calibration(self, classes: list[str]) -> Calibration:
        return calibration.uncalibrated(len(classes))

    def calibrate(
        self, eval_set: EvalSet[Classification], training: Sequence[Example], settings: RecallSettings
    ) -> Calibration:
        settings.check_recall(eval_set.examples, eval_set.classes)
        return calibration.calibrate(eval_set, training, settings.recall)
