"""A style network's prediction."""

import base64
import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from PIL import Image

from convpipe.components.ops import images
from convpipe.components.tasks.base.prediction import Prediction


@dataclass(frozen=True)
class StylizedImage(Prediction):
    is_image = True

    image_bytes: bytes = b""  # a PNG
    # Evaluation keeps the terms of the perceptual loss in its place, since all pictures would not fit in memory.
    content: float = math.nan
    style: float = math.nan
    variation: float = math.nan

    def to_json(self, threshold: float | None = None) -> dict[str, Any]:
        return {"png": base64.b64encode(self.image_bytes).decode()}

    def caption(self, threshold: float | None = None) -> str:
        return "stylised"

    def draw(self, image: Image.Image, classes: list[str], threshold: float | None = None) -> Image.Image:
        return images.decode(self.image_bytes)

    def distance(self, other: Self) -> float:
        a, b = (np.asarray(images.decode(one.image_bytes), np.int16) for one in (self, other))
        return float(np.abs(a - b).max() / 2550)  # one grey level is rounding
