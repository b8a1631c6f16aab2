"""A classifier's prediction."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from convpipe.components.tasks.base.prediction import Prediction


@dataclass(frozen=True)
class Classification(Prediction):
    label: str
    score: float
    probabilities: np.ndarray  # [classes]

    def to_json(self, threshold: float | None = None) -> dict[str, Any]:
        return {"label": self.label if float(self.score) >= (threshold or 0) else None, "score": float(self.score)}

    def caption(self, threshold: float | None = None) -> str:
        return f"{self.to_json(threshold)['label'] or '(unsure)'} {self.score:.3f}"

    def distance(self, other: Self) -> float:
        is_tie = np.isclose(self.probabilities, self.score, atol=1e-3).sum() > 1
        other_label = self.label != other.label and not is_tie
        return float(np.max(np.abs(self.probabilities - other.probabilities), initial=other_label))
