"""Transforms that change values where they are. `extremes` are the least and the most that a value can be."""

import numpy as np
from numpy.random import Generator
from pydantic import Field

from convpipe.components.transforms.base import Transform


class GaussianNoise(Transform):
    sigma: float = Field(0.03, ge=0, le=1)  # of the range

    def values(self, values: np.ndarray, extremes: np.ndarray, generator: Generator) -> np.ndarray:
        return np.asarray(
            values + self.sigma * np.ptp(extremes, axis=0) * generator.standard_normal(values.shape, np.float32)
        )


class SaltAndPepper(Transform):
    """This share of the pixels turns black or white."""

    amount: float = Field(0.02, ge=0, le=1)

    def values(self, values: np.ndarray, extremes: np.ndarray, generator: Generator) -> np.ndarray:
        draws = generator.random(values.shape[:-1], np.float32)[..., None]
        return np.where(draws < self.amount, np.where(draws < self.amount / 2, *extremes), values)


class ImpulseNoise(Transform):
    """This share of the pixels turns white."""

    amount: float = Field(0.02, ge=0, le=1)

    def values(self, values: np.ndarray, extremes: np.ndarray, generator: Generator) -> np.ndarray:
        return np.where(generator.random(values.shape[:-1], np.float32)[..., None] < self.amount, extremes[1], values)


class Cutout(Transform):
    """A patch with `fraction` of each side takes the mean value (DeVries and Taylor, 2017). Labels stay."""

    fraction: float = Field(0.3, gt=0, le=1)
    probability: float = Field(0.5, ge=0, le=1)

    def values(self, values: np.ndarray, extremes: np.ndarray, generator: Generator) -> np.ndarray:
        if generator.random() >= self.probability:
            return values
        sides = np.array(values.shape[:-1])
        lengths = np.maximum(np.round(sides * self.fraction).astype(int), 1)
        starts, covered = generator.integers(sides) - lengths // 2, values.copy()
        covered[tuple(map(slice, np.maximum(starts, 0), starts + lengths))] = values.reshape(-1, values.shape[-1]).mean(
            axis=0
        )
        return covered


class Gain(Transform):
    """All values are multiplied by up to `factor`, or divided by it."""

    factor: float = Field(1.2, ge=1, le=10)

    def values(self, values: np.ndarray, extremes: np.ndarray, generator: Generator) -> np.ndarray:
        return np.asarray(values * self.factor ** generator.uniform(-1, 1))
