"""What a transform is, and what it acts on."""

from dataclasses import dataclass, field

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
    points: np.ndarray = field(default_factory=lambda: np.zeros((0, 2)))  # [K, 2]


class Transform(Settings):
    """Its fields are its settings. It draws matrices and touches no pixel, so a whole recipe is one resampling."""

    def geometry(self, generator: np.random.Generator, width: int, height: int) -> np.ndarray | None:
        """A 3x3 affine map of (x, y, 1), measured in pixels from the image's centre."""
        return None

    def colour(self, generator: np.random.Generator) -> np.ndarray | None:
        """A 4x4 affine map of (R, G, B, 1), in 0..255."""
        return None
