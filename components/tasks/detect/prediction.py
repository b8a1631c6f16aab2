"""A detector's prediction."""

from collections import Counter
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from convpipe.components.ops.boxes import box_iou
from convpipe.components.tasks.base.detections import BoxPrediction, Detection

LEAST_SCORE = 0.001  # the export gives no box below this
SUPPRESSION_IOU = 0.5


@dataclass(frozen=True)
class Detections(BoxPrediction):
    """Best first, and padded to a fixed length."""

    boxes: np.ndarray  # [most, 4]
    scores: np.ndarray  # [most]
    labels: list[str]
    count: int  # of the rows that are not padding
    confident: int  # of those that reach the model's own threshold

    def detections(self, threshold: float | None = None) -> list[Detection]:
        count = self._reaching(threshold)
        rows = zip(self.labels[:count], self.scores[:count].tolist(), self.boxes[:count].tolist(), strict=True)
        return [Detection(label, score, [round(x, 4) for x in box]) for label, score, box in rows]

    def to_json(self, threshold: float | None = None) -> dict[str, Any]:
        return super().to_json(threshold) | ({"truncated": True} if self._is_truncated(threshold) else {})

    def caption(self, threshold: float | None = None) -> str:
        counts = Counter(self.labels[: self._reaching(threshold)])
        text = ", ".join(f"{count} {name}" for name, count in counts.most_common()) or "nothing"
        return f"{text} (the most that this model gives; there may be more)" if self._is_truncated(threshold) else text

    def distance(self, other: Self) -> float:
        # Not the largest gap: rounding can decide which of two nearly equal boxes suppresses the other.
        gap = float(np.quantile([*self._gaps(other), *other._gaps(self)] or [0], 0.75))
        return max(gap, float(abs(self.confident - other.confident) > 1 + self.confident // 10))

    def _reaching(self, threshold: float | None) -> int:
        return int(self.confident if threshold is None else (self.scores[: self.count] >= threshold).sum())

    def _is_truncated(self, threshold: float | None) -> bool:
        return self._reaching(threshold) == len(self.scores)

    def _gaps(self, other: Self) -> list[float]:
        """For each of the best boxes, how far the other prediction's nearest lies from it in overlap or in score."""
        best, theirs = slice(min(self.count, 20)), slice(other.count)
        apart = np.maximum(
            1 - box_iou(self.boxes[best], other.boxes[theirs]), np.abs(self.scores[best, None] - other.scores[theirs])
        )
        apart[np.array(self.labels[best], str)[:, None] != np.array(other.labels[theirs], str)] = 1
        # A box at the least score may be missing from the other prediction.
        return list(np.minimum(apart.min(axis=1, initial=1), self.scores[best] - LEAST_SCORE))
