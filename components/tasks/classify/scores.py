"""A classifier's results for each example, from which every figure is drawn."""

from dataclasses import dataclass

import numpy as np

from components.metrics import classification
from components.tasks.task import Metrics, Outcome


@dataclass(frozen=True)
class Scores:
    truth: np.ndarray
    probabilities: np.ndarray
    predicted: np.ndarray
    confidence: np.ndarray
    in_top5: np.ndarray
    losses: np.ndarray

    @classmethod
    def of(cls, outcome: Outcome) -> "Scores":
        numbers = {name: number for number, name in enumerate(outcome.classes)}
        truth = np.array([numbers[str(example.labels.name)] for example in outcome.examples])
        probabilities = np.array([answer["probabilities"] for answer in outcome.answers], float)
        return cls(
            truth,
            probabilities,
            probabilities.argmax(axis=1),
            probabilities.max(axis=1),
            classification.top_k_hits(truth, probabilities, 5),
            classification.log_losses(truth, probabilities),
        )

    def metrics(self, chosen: np.ndarray | slice = slice(None)) -> Metrics:
        truth, predicted = self.truth[chosen], self.predicted[chosen]
        return {
            "accuracy": classification.accuracy(truth, predicted),
            "balanced_accuracy": classification.balanced_accuracy(truth, predicted),
            "top5_accuracy": float(self.in_top5[chosen].mean()),
            "log_loss": float(self.losses[chosen].mean()),
            "calibration_error": classification.calibration_error(self.confidence[chosen], truth == predicted),
        }
