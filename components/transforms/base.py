"""What a transform is, and what it acts on."""

from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np
from PIL import Image

from components.settings import Settings


@dataclass(frozen=True)
class Sample:
    """An image with its boxes and points, which are in a frame of `width` x `height` whatever size `image` has."""

    image: Image.Image
    width: int
    height: int
    boxes: np.ndarray = field(default_factory=lambda: np.zeros((0, 4)))  # [N, 4]
    tags: np.ndarray = field(default_factory=lambda: np.zeros(0, int))  # [N], what each box is to the task
    points: np.ndarray = field(default_factory=lambda: np.zeros((0, 2)))  # [K, 2]


Region = tuple[int, int, int, int]  # x0, y0, x1, y1


class Transform(Settings):
    """Its fields are its settings. It draws matrices and touches no pixel, so a whole recipe is one resampling."""

    joins_images: ClassVar[bool] = False  # only labels with a place in the image can survive that

    def tiles(self, generator: np.random.Generator, width: int, height: int, progress: float) -> list[Region] | None:
        """Parts of the canvas, each for another image. `progress` runs from 0 to 1 over the training."""
        return None

    def geometry(self, generator: np.random.Generator, width: int, height: int) -> np.ndarray | None:
        """A 3x3 affine map of (x, y, 1), measured in pixels from the image's centre."""
        return None

    def colour(self, generator: np.random.Generator) -> np.ndarray | None:
        """A 4x4 affine map of (R, G, B, 1), in 0..255."""
        return None
