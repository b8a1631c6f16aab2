"""What a transform is, and what it acts on."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import ClassVar, Self

import numpy as np

from convpipe.components.settings import Settings


@dataclass(frozen=True)
class Sample:
    """An image with its boxes and points, which are in a frame of `width` x `height` whatever size `image` has."""

    image: np.ndarray  # [height, width, 3] bytes, or the values of a signal or a volume
    width: int
    height: int
    boxes: np.ndarray = field(default_factory=lambda: np.zeros((0, 4)))  # [N, 4]
    tags: np.ndarray = field(default_factory=lambda: np.zeros(0, int))  # [N], what each box is to the task
    points: np.ndarray = field(default_factory=lambda: np.zeros((0, 2)))  # [K, 2], NaN where not labelled
    classes: dict[int, float] = field(default_factory=dict)  # of the whole, each with its share
    partners: np.ndarray | None = None  # [K], what each point becomes in a mirror; None: no mirroring


@dataclass(frozen=True)
class View:
    """What the network sees, with positions in the canvas's pixels. No box or point is dropped."""

    image: np.ndarray
    boxes: np.ndarray  # [N, 4], cut to what is in view
    visible: np.ndarray  # [N], the share of each box that is in view
    tags: np.ndarray  # [N]
    points: np.ndarray  # [K, 2], perhaps outside
    classes: dict[int, float] = field(default_factory=dict)


Region = tuple[int, int, int, int]  # x0, y0, x1, y1
Bend = Callable[[np.ndarray], np.ndarray]  # from places, measured from the centre, to where their content comes from


class Transform(Settings):
    """Its fields are its settings. It draws maps and moves no pixel itself, so a list of them is one resampling."""

    joins: ClassVar[str | None] = None  # several examples, as "tiles" or as a "blend"; not all labels survive that
    modalities: ClassVar[tuple[str, ...]] = ("image", "signal", "volume")

    @property
    def changes_values(self) -> bool:
        return type(self).values is not Transform.values

    def fitted(self, pixels: Callable[[], np.ndarray]) -> Self:
        """With what it needs to know of the data, from [N, 3] colours of the training images."""
        return self

    def tiles(self, generator: np.random.Generator, width: int, height: int, progress: float) -> list[Region] | None:
        """Parts of the canvas, each for another image. `progress` runs from 0 to 1 over the training."""
        return None

    def geometry(self, generator: np.random.Generator, width: int, height: int) -> np.ndarray | None:
        """A 3x3 affine map of (x, y, 1), measured in pixels from the image's centre."""
        return None

    def colour(self, generator: np.random.Generator) -> np.ndarray | None:
        """A 4x4 affine map of (R, G, B, 1), in 0..255."""
        return None

    def motion(self, generator: np.random.Generator, sides: np.ndarray) -> np.ndarray | None:
        """As `geometry`, for the axes of a signal or a volume."""
        return None

    def bend(self, generator: np.random.Generator, sides: np.ndarray) -> Bend | None:
        """It gives offsets, which change more slowly than the places do."""
        return None

    def values(self, values: np.ndarray, extremes: np.ndarray, generator: np.random.Generator) -> np.ndarray:
        """Change the [..., channels] values after the resampling."""
        return values

    def share(self, generator: np.random.Generator) -> float:
        """The opacity with which another example is blended over this one."""
        return 0
