"""What may be asked of a kind of input."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from PIL import Image

from components.data.examples import Record
from components.data.packs import Packs
from components.data.source import walk
from components.transforms.base import Sample, Transform, View

if TYPE_CHECKING:
    import tensorflow as tf

    Answering = Callable[[tf.Tensor, tf.Tensor], dict[str, tf.Tensor]]  # from canvases and their original sizes
    Endpoint = tuple[Callable[[tf.Tensor], dict[str, tf.Tensor]], tf.TensorSpec]


@dataclass(frozen=True)
class Kind(ABC):
    """It owns decoding, fitting to the network's input (the canvas), and the export's input signatures."""

    name: ClassVar[str]
    axes: ClassVar[tuple[str, ...]]
    suffixes: ClassVar[frozenset[str]]
    dtype: ClassVar[type]
    default_augment: ClassVar[list[Any] | None] = None  # None: the task's

    size: tuple[int, ...]
    channels: int = 3
    letterbox: bool = False

    @property
    def shape(self) -> tuple[int, ...]:
        return *self.size, self.channels

    @property
    def canvas_shape(self) -> tuple[int | None, ...]:
        """Of what `fit` gives."""
        return self.shape

    @property
    def batch_size(self) -> int:
        """How many to answer at once: about a million pixels."""
        return min(64, max(2, 2**20 // math.prod(self.size)))

    @classmethod
    def files_in(cls, folder: Path) -> list[str]:
        return [name for name in walk(folder) if Path(name).suffix.lower() in cls.suffixes]

    @classmethod
    @abstractmethod
    def for_previews(cls, records: Sequence[Record], letterbox: bool) -> Kind:
        """Of a size that suits a picture in the report."""

    @classmethod
    @abstractmethod
    def measures(cls, records: Sequence[Record], packs: Packs) -> dict[str, np.ndarray]:
        """Plain figures of each, for slices and drift. The first two make the slices."""

    @abstractmethod
    def decode(self, data: bytes) -> np.ndarray:
        """A file's content as `fit` takes it. Raises Unreadable."""

    @abstractmethod
    def accept(self, given: Any) -> list[np.ndarray]:
        """From an object of the user's, which may be a batch."""

    @abstractmethod
    def stored(self, packs: Packs, record: Record) -> Any:
        """At the size that it takes on the canvas, by the quickest way."""

    @abstractmethod
    def on_canvas(self, stored: Any) -> np.ndarray: ...

    @abstractmethod
    def augment(
        self,
        sample: Sample,
        recipe: Sequence[Transform],
        generator: np.random.Generator,
        another: Callable[[], Sample],
        progress: float = 0,
    ) -> View: ...

    @abstractmethod
    def picture(self, values: Any, heat: np.ndarray | None = None) -> Image.Image:
        """With `heat`, a coarse map in 0..1 over it."""

    @abstractmethod
    def spec(self) -> tf.TensorSpec:
        """Of a batch of decoded inputs of any one size."""

    @abstractmethod
    def fit(self, batch: tf.Tensor) -> tf.Tensor:
        """In the graph, from such a batch to canvases."""

    @abstractmethod
    def endpoints(self, fit: Callable[[tf.Tensor], tf.Tensor], answer: Answering) -> dict[str, Endpoint]: ...

    @abstractmethod
    def request(self, data: bytes) -> tuple[np.ndarray | None, dict[str, Any]]:
        """A file's values as the graph sees them (None if it misreads them), and `serving_default`'s arguments."""
