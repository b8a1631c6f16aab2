"""A locator's prediction."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from convpipe.components.tasks.base.detections import BoxPrediction, Detection

PRESENT = 0.5


@dataclass(frozen=True)
class Localization(BoxPrediction):
    y: np.ndarray  # [p, bx, by, bh, bw, class probabilities], with the box in shares of the image
    score: float  # p, that an object is there
    box: np.ndarray  # [4]
    label: str

    def detections(self, threshold: float | None = None) -> list[Detection]:
        found = Detection(self.label, float(self.score), [round(x, 2) for x in self.box.tolist()])
        return [found] if found.score >= (PRESENT if threshold is None else threshold) else []

    def caption(self, threshold: float | None = None) -> str:
        for one in self.detections(threshold):
            return "{} {:.2f} at [{:.0f}, {:.0f}, {:.0f}, {:.0f}]".format(one.label, one.score, *one.box)
        return "nothing"

    def distance(self, other: Self) -> float:
        return float(np.abs(self.y - other.y).max())
