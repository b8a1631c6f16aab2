"""Four images in one."""

from typing import ClassVar

from numpy.random import Generator
from pydantic import Field

from convpipe.components.transforms.base import Region, Transform


class Mosaic(Transform):
    """It stops at `until` of the training, so that the last steps see images as the model will meet them."""

    joins: ClassVar[str | None] = "tiles"
    modalities = ("image",)
    probability: float = Field(0.5, ge=0, le=1)
    until: float = Field(0.9, ge=0, le=1)

    def tiles(self, generator: Generator, width: int, height: int, progress: float) -> list[Region] | None:
        if generator.random() >= self.probability or progress >= self.until or min(width, height) < 4:
            return None
        x, y = (generator.uniform(0.25, 0.75, 2) * (width, height)).astype(int).tolist()
        return [(0, 0, x, y), (x, 0, width, y), (0, y, x, height), (x, y, width, height)]
