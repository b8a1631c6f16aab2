"""A multi-label classifier's prediction."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from convpipe.components.data.examples import Labels
from convpipe.components.tasks.classify.prediction import MaybeUnfamiliar


@dataclass(frozen=True)
class Tags(MaybeUnfamiliar):
    labels: list[str]  # all of them: first those that reach their thresholds, and each part best first
    scores: np.ndarray
    confident: int  # how many reach their thresholds
    probabilities: np.ndarray  # in the order of the classes

    def found(self, threshold: float | None = None) -> list[tuple[str, float]]:
        pairs = list(zip(self.labels, self.scores.tolist(), strict=True))
        if threshold is None:
            return pairs[: self.confident]
        return sorted((pair for pair in pairs if pair[1] >= threshold), key=lambda pair: -pair[1])

    def best(self, classes: list[str], count: int, threshold: float | None = None) -> list[tuple[str, float]]:
        return self.found(0)[:count]

    def to_labels(self, classes: list[str], threshold: float | None = None) -> Labels:
        return Labels(tags=tuple(sorted(label for label, _ in self.found(threshold))))

    def is_sure(self, classes: list[str], threshold: float | None = None) -> bool:
        return not self.unfamiliar and self.uncertainty() < 0.5

    def to_json(self, threshold: float | None = None) -> dict[str, Any]:
        return self.marked({"labels": [{"label": label, "score": score} for label, score in self.found(threshold)]})

    def caption(self, threshold: float | None = None) -> str:
        return self.remarked(
            ", ".join(f"{label} {score:.3f}" for label, score in self.found(threshold)) or "(no label)"
        )

    def distance(self, other: Self) -> float:
        return float(np.abs(self.probabilities - other.probabilities).max())
