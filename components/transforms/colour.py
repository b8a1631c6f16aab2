"""Colour transforms."""

import math

import numpy as np
from numpy.random import Generator
from pydantic import Field

from components.transforms.base import Transform

TO_GREY = np.tile([0.299, 0.587, 0.114], (3, 1))
ABOUT_GREY_AXIS = np.array([[0, -1, 1], [1, 0, -1], [-1, 1, 0]]) / math.sqrt(3)


class Jitter(Transform):
    """Brightness, contrast and saturation change by up to these fractions; the hue turns by up to `hue` degrees."""

    brightness: float = Field(0.1, ge=0, le=1)
    contrast: float = Field(0.1, ge=0, le=1)
    saturation: float = Field(0.1, ge=0, le=1)
    hue: float = Field(0, ge=0, le=180)

    def colour(self, generator: Generator) -> np.ndarray:
        draws = generator.uniform(-1, 1, 4) * (self.brightness, self.contrast, self.saturation, self.hue)
        (brightness, contrast, saturation), angle = 1 + draws[:3], math.radians(draws[3])
        turn = math.cos(angle) * np.eye(3) + math.sin(angle) * ABOUT_GREY_AXIS + (1 - math.cos(angle)) / 3
        matrix = np.eye(4)
        matrix[:3, :3] = brightness * contrast * turn @ (saturation * np.eye(3) + (1 - saturation) * TO_GREY)
        matrix[:3, 3] = 127.5 * (1 - contrast)
        return matrix
