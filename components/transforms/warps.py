"""Transforms that bend. Their strengths are bounded so that the picture never folds over itself."""

import numpy as np
from numpy.random import Generator
from pydantic import Field

from convpipe.components.transforms.base import Bend, Transform

WAVES = 3


class Distort(Transform):
    """A lens's barrel or pincushion distortion: the corners move by up to `strength` of their way from the centre."""

    strength: float = Field(0.1, ge=0, le=0.2)

    def bend(self, generator: Generator, sides: np.ndarray) -> Bend:
        factor = generator.uniform(-self.strength, self.strength) / np.square(sides / 2).sum()
        return lambda places: places * np.clip(factor * np.square(places).sum(axis=-1, keepdims=True), -0.2, 0.2)


class Warp(Transform):
    """Smooth local shifts of up to `fraction` of each side."""

    fraction: float = Field(0.03, ge=0, le=0.06)

    def bend(self, generator: Generator, sides: np.ndarray) -> Bend:
        rank = len(sides)
        directions = generator.normal(size=(rank, WAVES))
        turns = directions / np.linalg.norm(directions, axis=0) * generator.uniform(0.75, 1.5, WAVES)
        phases, reach = generator.uniform(0, 2 * np.pi, WAVES), generator.uniform(-1, 1, (WAVES, rank))
        reach *= self.fraction * sides / np.abs(reach).sum(axis=0)
        return lambda places: np.sin(2 * np.pi * (places / sides) @ turns + phases) @ reach
