"""Colour transforms."""

import math
from collections.abc import Callable
from typing import Self

import numpy as np
from numpy.random import Generator
from pydantic import Field

from convpipe.components.ops.images import LUMA
from convpipe.components.transforms.base import Transform

TO_GREY = np.tile(LUMA, (3, 1))
ABOUT_GREY_AXIS = np.array([[0, -1, 1], [1, 0, -1], [-1, 1, 0]]) / math.sqrt(3)


class Jitter(Transform):
    """Brightness, contrast and saturation change by up to these fractions; the hue turns by up to `hue` degrees."""

    modalities = ("image",)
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


class PrincipalShift(Transform):
    """One colour is added to all pixels, along the principal axes of the training colours (Krizhevsky et al., 2012)."""

    modalities = ("image",)
    sigma: float = Field(0.1, ge=0, le=2)  # of the factor on each axis's variance, with colours in 0..1
    axes: tuple[tuple[float, float, float], ...] | None = Field(None, min_length=1)  # each times its variance

    def fitted(self, pixels: Callable[[], np.ndarray]) -> Self:
        if self.axes:
            return self
        variances, directions = np.linalg.eigh(np.cov(pixels().T / 255))
        return self.model_copy(update={"axes": tuple(map(tuple, (directions * variances).T.round(5).tolist()))})

    def colour(self, generator: Generator) -> np.ndarray:
        matrix, axes = np.eye(4), np.array(self.axes)
        matrix[:3, 3] = 255 * generator.normal(0, self.sigma, len(axes)) @ axes
        return matrix
