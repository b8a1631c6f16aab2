"""Predictions that are scored boxes."""

import math
from abc import abstractmethod
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from convpipe.components.data.examples import Box, Labels
from convpipe.components.figures.drawing import colour_of, with_boxes
from convpipe.components.ops.boxes import area
from convpipe.components.tasks.base.prediction import Prediction


class Detection(NamedTuple):
    label: str
    score: float
    box: list[float]  # x0, y0, x1, y1 in pixels of the original

    def as_box(self) -> Box:
        x0, y0, x1, y1 = (math.floor(10 * x) / 10 for x in self.box)  # down, so that it stays inside the image
        return Box(self.label, (x0, y0, x1, y1))


@dataclass(frozen=True)
class BoxPrediction(Prediction):
    @abstractmethod
    def detections(self, threshold: float | None = None) -> list[Detection]:
        """The boxes that reach the threshold, best first."""

    def to_json(self, threshold: float | None = None) -> dict[str, Any]:
        return {"detections": [one._asdict() for one in self.detections(threshold)]}

    def found(self, threshold: float | None = None) -> list[tuple[str, float]]:
        return [(one.label, one.score) for one in self.detections(threshold)]

    def to_labels(self, classes: list[str], threshold: float | None = None) -> Labels:
        boxes = (one.as_box() for one in self.detections(threshold))
        return Labels(boxes=tuple(box for box in boxes if area(np.array(box.corners)) > 0))

    def best(self, classes: list[str], count: int, threshold: float | None = None) -> list[tuple[str, float]]:
        return self.found(threshold)[:count]

    def described(self, classes: list[str], threshold: float | None, top: int | None) -> dict[str, Any]:
        fields = super().described(classes, threshold, top)
        fields.pop("top", None)
        return fields | {"detections": fields["detections"][:top]}

    def draw(self, image: Image.Image, classes: list[str], threshold: float | None = None) -> Image.Image:
        found = self.detections(threshold)
        return with_boxes(
            image, [(one.box, f"{one.label} {one.score:.2f}", colour_of(one.label, classes)) for one in found]
        )
