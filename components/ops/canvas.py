"""How an image of any size is placed on the network's input."""

from dataclasses import dataclass
from typing import Any

import numpy as np

PADDING = 114  # the grey around a letterboxed image


@dataclass(frozen=True)
class Canvas:
    """An image is stretched to fill it or, with `letterbox`, keeps its shape and sits at the top left."""

    height: int
    width: int
    letterbox: bool = False

    def extent(self, height: Any, width: Any) -> tuple[Any, Any]:
        """The height and width that an image takes up. Integer arithmetic, so that ints and tensors agree."""
        if not self.letterbox:
            return height * 0 + self.height, width * 0 + self.width
        return (
            _clip((2 * height * self.width + width) // (2 * width), self.height),
            _clip((2 * width * self.height + height) // (2 * height), self.width),
        )

    def pad(self, pixels: np.ndarray) -> np.ndarray:
        if not self.letterbox or pixels.shape[:2] == (self.height, self.width):
            return pixels
        page = np.full((self.height, self.width, 3), PADDING, pixels.dtype)
        page[: pixels.shape[0], : pixels.shape[1]] = pixels
        return page


def _clip(value: Any, most: int) -> Any:
    """To 1..most, with operators alone."""
    return (abs(value - 1) - abs(value - most) + 1 + most) // 2
