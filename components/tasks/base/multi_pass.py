"""Predictions that take several passes over one image, such as tiles or a crop for each face.

The steps are written once, on a `Backend`, and so run both inside the SavedModel and without TensorFlow.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import Any, ClassVar

Array = Any  # of NumPy, or a tensor


class Backend(ABC):
    """One image, and what can be done with it. A window is x0, y0, x1, y1, in whole pixels inside the image."""

    xp: Any  # NumPy, or keras.ops
    size: Array  # the image's width and height, as floats
    calibration: Mapping[str, Any]

    @abstractmethod
    def cast(self, x: Array, dtype: str) -> Array: ...

    @abstractmethod
    def each(self, function: Callable[[Array], Array], rows: Array, shape: tuple[int, ...]) -> Array:
        """The stacked results for each row, which are floats of that shape. Few are at work at once."""

    @abstractmethod
    def fit(self, window: Array) -> Array:
        """That part on the model's canvas."""

    @abstractmethod
    def resize(self, size: Array) -> Array:
        """The whole image at that width and height."""

    @abstractmethod
    def warp(self, window: Array, size: Array, matrix: Array) -> Array:
        """A canvas from the window, once that is resized. The 2x3 `matrix` maps the canvas's places into it."""

    @abstractmethod
    def answer(self, canvas: Array, size: Array) -> dict[str, Array]:
        """The network's outputs for one canvas, from an original of that width and height. Classes are numbers."""

    @abstractmethod
    def locate(self, image: Array) -> Array:
        """What `Network.locate` gives."""

    @abstractmethod
    def suppress(self, boxes: Array, scores: Array, most: int, threshold: float, floor: float) -> Array:
        """Non-max suppression: the numbers of the kept boxes, best first."""


class MultiPass(ABC):
    row_outputs: ClassVar[tuple[str, ...]]  # these have a row for each thing found, so their length varies
    most_rows: int
    is_always: ClassVar[bool] = False  # no image gets a single pass

    def applies(self, height: Array, width: Array) -> Array:
        return self.is_always

    @abstractmethod
    def run(self, backend: Backend) -> dict[str, Array]:
        """The export's outputs for the backend's image, with classes as numbers."""
