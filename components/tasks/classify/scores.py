"""A classifier's results for each example, from which every figure is drawn."""

from dataclasses import dataclass

import numpy as np

from convpipe.components.metrics import classification
from convpipe.components.metrics.values import Metrics
from convpipe.components.tasks.base.evaluator import EvalSet
from convpipe.components.tasks.classify.prediction import Classification

NO_THRESHOLD = 2.0  # no probability reaches it


@dataclass(frozen=True)
class Scores:
    truth: np.ndarray
    probabilities: np.ndarray
    predicted: np.ndarray
    confidence: np.ndarray
    in_top5: np.ndarray
    losses: np.ndarray
    asked: np.ndarray  # the class that `evaluate.recall` names, if any

    @classmethod
    def of(cls, eval_set: EvalSet[Classification]) -> "Scores":
        numbers = {name: number for number, name in enumerate(eval_set.classes)}
        truth = np.array([numbers[str(example.labels.name)] for example in eval_set.examples])
        probabilities = np.array([prediction.probabilities for prediction in eval_set.predictions], float)
        return cls(
            truth,
            probabilities,
            np.array([numbers[prediction.label] for prediction in eval_set.predictions]),
            np.array([prediction.score for prediction in eval_set.predictions], float),
            classification.top_k_hits(truth, probabilities, 5),
            classification.log_losses(truth, probabilities),
            np.flatnonzero(np.less(eval_set.calibration["thresholds"], NO_THRESHOLD)),
        )

    def mistakes(self) -> list[int]:
        """The worst first."""
        return [number for number in np.argsort(-self.losses).tolist() if self.truth[number] != self.predicted[number]]

    def metrics(self, chosen: np.ndarray | slice = slice(None)) -> Metrics:
        truth, predicted = self.truth[chosen], self.predicted[chosen]
        metrics = {
            "accuracy": classification.accuracy(truth, predicted),
            "balanced_accuracy": classification.balanced_accuracy(truth, predicted),
            "top5_accuracy": float(self.in_top5[chosen].mean()),
            "log_loss": float(self.losses[chosen].mean()),
            "calibration_error": classification.calibration_error(self.confidence[chosen], truth == predicted),
        }
        is_true, is_answered = np.isin(truth, self.asked), np.isin(predicted, self.asked)
        if is_true.any():
            metrics["asked_recall"] = float(is_answered[is_true].mean())
            metrics["asked_precision"] = float((is_true & is_answered).sum() / max(is_answered.sum(), 1))
        return metrics
