"""A classifier's prediction."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from convpipe.components.data.examples import Labels
from convpipe.components.tasks.base.prediction import Prediction

SURE = 0.8


@dataclass(frozen=True)
class MaybeUnfamiliar(Prediction):
    unfamiliar: bool | None = field(default=None, kw_only=True)  # None where the export cannot tell

    def marked(self, fields: dict[str, Any]) -> dict[str, Any]:
        return fields if self.unfamiliar is None else fields | {"unfamiliar": bool(self.unfamiliar)}

    def remarked(self, caption: str) -> str:
        return f"{caption} (unfamiliar)" if self.unfamiliar else caption


@dataclass(frozen=True)
class Classification(MaybeUnfamiliar):
    label: str
    score: float
    probabilities: np.ndarray  # [classes]

    def found(self, threshold: float | None = None) -> list[tuple[str, float]]:
        return [(self.label, float(self.score))]

    def best(self, classes: list[str], count: int, threshold: float | None = None) -> list[tuple[str, float]]:
        order = np.argsort(-self.probabilities, kind="stable")[:count]
        return [(classes[number], float(self.probabilities[number])) for number in order]

    def to_labels(self, classes: list[str], threshold: float | None = None) -> Labels:
        return Labels(self.label)

    def is_sure(self, classes: list[str], threshold: float | None = None) -> bool:
        return bool(self.score >= (SURE if threshold is None else threshold) and not self.unfamiliar)

    def uncertainty(self) -> float:
        """One less the margin between the two likeliest classes."""
        second, first = np.sort(self.probabilities)[-2:]
        return float(1 - first + second)

    def to_json(self, threshold: float | None = None) -> dict[str, Any]:
        return self.marked(
            {"label": self.label if float(self.score) >= (threshold or 0) else None, "score": float(self.score)}
        )

    def caption(self, threshold: float | None = None) -> str:
        return self.remarked(f"{self.to_json(threshold)['label'] or '(unsure)'} {self.score:.3f}")

    def distance(self, other: Self) -> float:
        is_tie = np.isclose(self.probabilities, self.score, atol=1e-3).sum() > 1
        other_label = self.label != other.label and not is_tie
        return float(np.max(np.abs(self.probabilities - other.probabilities), initial=other_label))
