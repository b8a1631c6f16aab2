"""What differs between images, signals and volumes."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from PIL import Image

from convpipe.components.data.examples import Record
from convpipe.components.data.source import walk
from convpipe.components.data.storage.packs import Packs
from convpipe.components.ops import arrays
from convpipe.components.ops.pixels import Decoding
from convpipe.components.transforms.base import Sample, Transform, View

if TYPE_CHECKING:
    import tensorflow as tf

    # From canvases, their original sizes, and perhaps a function that decodes the input of some number in full.
    Predict = Callable[..., dict[str, tf.Tensor]]
    Endpoint = tuple[Callable[[tf.Tensor], dict[str, tf.Tensor]], tf.TensorSpec]


Loader = Callable[[], np.ndarray | bytes]  # gives one input, decoded or as a file's content


@dataclass(frozen=True)
class Modality(ABC):
    """It owns decoding, fitting to the network's input (the canvas), and the export's input signatures."""

    name: ClassVar[str]
    axes: ClassVar[tuple[str, ...]]
    suffixes: ClassVar[frozenset[str]]
    dtype: ClassVar[type]
    default_augment: ClassVar[list[Any] | None] = None  # None: the task's
    loads_with_tensorflow: ClassVar[bool] = False  # `stored` runs a network, so it stays in the training process

    size: tuple[int, ...]
    channels: int = 3
    letterbox: bool = False
    decoding: Decoding = field(default_factory=Decoding)  # of images

    @property
    def shape(self) -> tuple[int, ...]:
        return *self.size, self.channels

    @property
    def canvas_shape(self) -> tuple[int | None, ...]:
        """The shape of what `fit` gives."""
        return self.shape

    @property
    def batch_size(self) -> int:
        """How many to predict at once: about a million pixels."""
        return min(64, max(2, 2**20 // math.prod(self.size)))

    @classmethod
    def files_in(cls, folder: Path) -> list[str]:
        return [name for name in walk(folder) if Path(name).suffix.lower() in cls.suffixes]

    @classmethod
    @abstractmethod
    def for_previews(cls, records: Sequence[Record], letterbox: bool) -> Modality:
        """A modality whose size suits a picture in the report."""

    @classmethod
    @abstractmethod
    def measures(cls, records: Sequence[Record], packs: Packs) -> dict[str, np.ndarray]:
        """Statistics of each input, such as brightness, for drift. The first two also slice the metrics."""

    @abstractmethod
    def decode(self, data: bytes) -> np.ndarray:
        """A file's content as `fit` takes it. Raises Unreadable."""

    def as_file(self, content: np.ndarray | bytes) -> tuple[bytes, str]:
        """An input that can be read, as a file's content and its ending."""
        return content if isinstance(content, bytes) else arrays.encode(content), ".npy"

    def original(self, packs: Packs, record: Record) -> np.ndarray:
        """A stored input, decoded in full."""
        return self.decode(packs.original(record))

    @abstractmethod
    def open(self, path: Path) -> Iterator[tuple[dict[str, Any], Loader]]:
        """Each input in a file, with its place there, such as {"frame": 3}. Raises Unreadable."""

    @abstractmethod
    def accept(self, given: Any) -> list[np.ndarray]:
        """The decoded inputs in an array or a Pillow image, which may be a batch."""

    @abstractmethod
    def stored(self, packs: Packs, record: Record) -> np.ndarray:
        """A stored input at the size that it takes on the canvas, decoded the quickest way."""

    @abstractmethod
    def on_canvas(self, stored: np.ndarray) -> np.ndarray: ...

    @abstractmethod
    def augment(
        self,
        sample: Sample,
        augmentations: Sequence[Transform],
        generator: np.random.Generator,
        another: Callable[[], Sample],
        progress: float = 0,
    ) -> View: ...

    @abstractmethod
    def picture(self, values: Any, heat: np.ndarray | None = None) -> Image.Image:
        """With `heat`, a coarse map in 0..1 over it."""

    @abstractmethod
    def resized(self, values: np.ndarray) -> np.ndarray:
        """What `fit` gives for one input, without TensorFlow."""

    def canvas_of(self, values: Any) -> np.ndarray:
        """As `resized`, but the quickest way, which is training's. A large image is rounded to bytes."""
        return self.resized(values)

    def canvas_of_file(self, data: bytes, reduce: bool) -> tuple[np.ndarray, tuple[int, ...]]:
        """With the original's first two sides. With `reduce`, a large file may be decoded at a smaller size."""
        values = self.decode(data)
        return self.canvas_of(values), values.shape[:2]

    @abstractmethod
    def input_spec(self) -> tf.TensorSpec:
        """The spec of a batch of decoded inputs, which have any one size."""

    @abstractmethod
    def fit(self, batch: tf.Tensor) -> tf.Tensor:
        """Resize a batch of decoded inputs to canvases, inside the graph."""

    @abstractmethod
    def endpoints(self, fit: Callable[[tf.Tensor], tf.Tensor], predict: Predict) -> dict[str, Endpoint]: ...

    @abstractmethod
    def request(self, data: bytes) -> tuple[np.ndarray | None, dict[str, Any]]:
        """A file's values as the graph sees them (None if it misreads them), and `serving_default`'s arguments."""
