"""Affine transforms. Each draws uniformly within its settings; factors are drawn uniformly in their logarithm."""

import math
from typing import Any

import numpy as np
from numpy.random import Generator
from pydantic import Field

from convpipe.components.transforms.base import Transform


def affine(xx: float = 1, xy: float = 0, yx: float = 0, yy: float = 1, x: float = 0, y: float = 0) -> np.ndarray:
    return np.array([[xx, xy, x], [yx, yy, y], [0, 0, 1]], float)


def _factor(generator: Generator, most: float) -> float:
    return float(most ** generator.uniform(-1, 1))


def _diagonal(factors: Any, shifts: Any = 0) -> np.ndarray:
    matrix = np.diag(np.append(factors, 1.0))
    matrix[:-1, -1] = shifts
    return matrix


class Flip(Transform):
    """`horizontal` is the last axis of a volume, and reverses a signal."""

    horizontal: bool = True
    vertical: bool = False
    probability: float = Field(0.5, ge=0, le=1)

    def geometry(self, generator: Generator, width: int, height: int) -> np.ndarray:
        across, down = generator.random(2) < self.probability
        return affine(xx=-1 if across and self.horizontal else 1, yy=-1 if down and self.vertical else 1)

    def motion(self, generator: Generator, sides: np.ndarray) -> np.ndarray:
        allowed = [False, self.vertical, self.horizontal][-len(sides) :]
        return _diagonal(np.where((generator.random(len(sides)) < self.probability) & allowed, -1, 1))


class Crop(Transform):
    """A window of the image's shape, with at least `area` of it, is enlarged to the whole frame."""

    area: float = Field(0.6, gt=0, le=1)

    def geometry(self, generator: Generator, width: int, height: int) -> np.ndarray:
        zoom = generator.uniform(self.area, 1) ** -0.5
        x, y = generator.uniform(-0.5, 0.5, 2) * (zoom - 1)
        return affine(xx=zoom, yy=zoom, x=x * width, y=y * height)

    def motion(self, generator: Generator, sides: np.ndarray) -> np.ndarray:
        zoom = generator.uniform(self.area, 1) ** (-1 / len(sides))
        return _diagonal([zoom] * len(sides), generator.uniform(-0.5, 0.5, len(sides)) * (zoom - 1) * sides)


class Scale(Transform):
    factor: float = Field(1.15, ge=1, le=10)

    def geometry(self, generator: Generator, width: int, height: int) -> np.ndarray:
        zoom = _factor(generator, self.factor)
        return affine(xx=zoom, yy=zoom)

    def motion(self, generator: Generator, sides: np.ndarray) -> np.ndarray:
        return _diagonal([_factor(generator, self.factor)] * len(sides))


class Translate(Transform):
    fraction: float = Field(0.06, ge=0, le=0.5)

    def geometry(self, generator: Generator, width: int, height: int) -> np.ndarray:
        x, y = generator.uniform(-self.fraction, self.fraction, 2)
        return affine(x=x * width, y=y * height)

    def motion(self, generator: Generator, sides: np.ndarray) -> np.ndarray:
        return _diagonal(np.ones(len(sides)), generator.uniform(-self.fraction, self.fraction, len(sides)) * sides)


class Rotate(Transform):
    """A volume turns about its first axis."""

    modalities = ("image", "volume")
    degrees: float = Field(10, ge=0, le=180)

    def geometry(self, generator: Generator, width: int, height: int) -> np.ndarray:
        angle = math.radians(generator.uniform(-self.degrees, self.degrees))
        return affine(math.cos(angle), -math.sin(angle), math.sin(angle), math.cos(angle))

    def motion(self, generator: Generator, sides: np.ndarray) -> np.ndarray:
        matrix = np.eye(4)
        matrix[1:, 1:] = self.geometry(generator, 0, 0)
        return matrix


class Shear(Transform):
    modalities = ("image",)
    degrees: float = Field(8, ge=0, le=40)

    def geometry(self, generator: Generator, width: int, height: int) -> np.ndarray:
        across, down = np.tan(np.radians(generator.uniform(-self.degrees, self.degrees, 2)))
        return affine(xy=across, yx=down)


class Stretch(Transform):
    """Changes the ratio of width to height, and keeps the area."""

    modalities = ("image",)
    factor: float = Field(1.2, ge=1, le=10)

    def geometry(self, generator: Generator, width: int, height: int) -> np.ndarray:
        wider = _factor(generator, self.factor) ** 0.5
        return affine(xx=wider, yy=1 / wider)
