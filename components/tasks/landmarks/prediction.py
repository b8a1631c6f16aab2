"""A landmark model's prediction."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from PIL import Image

from convpipe.components.data.examples import Labels, Point
from convpipe.components.figures.drawing import with_caption, with_points
from convpipe.components.tasks.base.prediction import Prediction

PRESENT = 0.5


@dataclass(frozen=True)
class Keypoints(Prediction):
    points: np.ndarray  # [points, 2], in pixels of the original
    score: float  # that the object is there

    def to_json(self, threshold: float | None = None) -> dict[str, Any]:
        return {"points": self._shown(threshold), "score": float(self.score)}

    def to_labels(self, classes: list[str], threshold: float | None = None) -> Labels:
        shown = zip(classes, self._shown(threshold), strict=False)
        return Labels(points=tuple(Point(name, (x, y)) for name, (x, y) in shown))

    def uncertainty(self) -> float:
        return 1 - abs(2 * float(self.score) - 1)

    def caption(self, threshold: float | None = None) -> str:
        return f"{len(self._shown(threshold)) or 'no'} points, presence {self.score:.3f}"

    def draw(self, image: Image.Image, classes: list[str], threshold: float | None = None) -> Image.Image:
        points = self._shown(threshold)
        return with_points(image, points) if points else with_caption(image, "not there")

    def distance(self, other: Self) -> float:
        apart = np.abs(self.points - other.points).max() / max(np.abs(self.points).max(), 1)
        return float(np.maximum(apart, abs(self.score - other.score)))

    def _shown(self, threshold: float | None) -> list[list[float]]:
        is_present = self.score >= (PRESENT if threshold is None else threshold)
        return self.points.astype(float).round(2).tolist() if is_present else []
