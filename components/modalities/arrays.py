"""Signals, [steps, channels], and volumes, [depth, height, width, channels]."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from PIL import Image

from convpipe.components.data.examples import Record
from convpipe.components.data.parsing.signal_text import unlabelled_signals
from convpipe.components.data.storage.packs import Packs
from convpipe.components.errors import InputError, Unreadable
from convpipe.components.figures.values import array_picture
from convpipe.components.modalities.base import Loader, Modality
from convpipe.components.ops import arrays, images
from convpipe.components.transforms.base import Sample, Transform, View

if TYPE_CHECKING:
    import tensorflow as tf

    from convpipe.components.modalities.base import Endpoint, Predict


class Arrays(Modality):
    """An input of another size is resampled to the network's."""

    suffixes, dtype = frozenset({".npy"}), np.float32
    preview_side: ClassVar[int]

    @classmethod
    def for_previews(cls, records: Sequence[Record], letterbox: bool) -> Modality:
        return cls(tuple(min(side, cls.preview_side) for side in records[0].shape[:-1]), records[0].channels)

    @classmethod
    def measures(cls, records: Sequence[Record], packs: Packs) -> dict[str, np.ndarray]:
        moments = np.array([(values.mean(), values.std()) for values in map(packs.array, records)])
        return {
            "length": np.array([max(one.shape[:-1]) for one in records]),
            "mean": moments[:, 0],
            "spread": moments[:, 1],
        }

    def decode(self, data: bytes) -> np.ndarray:
        return self._checked(arrays.decode(data))

    def open(self, path: Path) -> Iterator[tuple[dict[str, Any], Loader]]:
        found = self.accept(arrays.decode(images.read_file(path)))
        for row, values in enumerate(found):
            yield {"row": row} if len(found) > 1 else {}, partial(np.asarray, values)

    def accept(self, given: Any) -> list[np.ndarray]:
        try:
            values, rank = arrays.as_floats(np.asarray(given)), len(self.size)
            is_batch = values.ndim == rank + 2 or (values.ndim == rank + 1 and self.channels == 1 != values.shape[-1])
            return [self._checked(one) for one in (values if is_batch else [values])]
        except Unreadable as error:
            raise InputError(f"The array cannot be used: {error}.") from error

    def stored(self, packs: Packs, record: Record) -> np.ndarray:
        return self.resized(self._checked(packs.array(record)))

    def resized(self, values: np.ndarray) -> np.ndarray:
        return arrays.resample(values, self.size)

    def on_canvas(self, stored: np.ndarray) -> np.ndarray:
        return stored

    def augment(
        self,
        sample: Sample,
        augmentations: Sequence[Transform],
        generator: np.random.Generator,
        another: Callable[[], Sample],
        progress: float = 0,
    ) -> View:
        from convpipe.components.transforms.arrays import augment_array

        return augment_array(sample, augmentations, generator, another)

    def picture(self, values: Any, heat: np.ndarray | None = None) -> Image.Image:
        return array_picture(values, heat)

    def input_spec(self) -> tf.TensorSpec:
        import tensorflow as tf

        return tf.TensorSpec([None, *(None for _ in self.size), self.channels], tf.float32, "inputs")

    def fit(self, batch: tf.Tensor) -> tf.Tensor:
        import tensorflow as tf

        batch = tf.debugging.check_numerics(batch, "The inputs must be finite")
        for axis, side in enumerate(self.size, start=1):
            shape = tf.shape(batch)
            rows = tf.reshape(batch, [tf.reduce_prod(shape[:axis]), shape[axis], 1, tf.reduce_prod(shape[axis + 1 :])])
            resized = tf.image.resize(rows, [side, 1], antialias=True)
            batch = tf.reshape(resized, tf.concat([shape[:axis], [side], shape[axis + 1 :]], axis=0))
        return tf.ensure_shape(batch, [None, *self.shape])

    def endpoints(self, fit: Callable[[tf.Tensor], tf.Tensor], predict: Predict) -> dict[str, Endpoint]:
        import tensorflow as tf

        def from_values(inputs: tf.Tensor) -> dict[str, tf.Tensor]:
            shape = tf.shape(inputs)
            return predict(fit(inputs), tf.tile(shape[None, 1:3], [shape[0], 1]))

        return {"serving_default": (from_values, self.input_spec())}

    def request(self, data: bytes) -> tuple[np.ndarray | None, dict[str, Any]]:
        values = self.decode(data)
        return values, {"inputs": values[None]}

    def _checked(self, values: np.ndarray) -> np.ndarray:
        values = values[..., None] if values.ndim == len(self.size) else values
        if values.ndim != len(self.shape) or values.shape[-1] != self.channels:
            wanted = ", ".join(["any"] * len(self.size) + [str(self.channels)])
            raise Unreadable(f"its shape is {list(values.shape)}, and one {self.name} of this model is [{wanted}]")
        return values


class Signals(Arrays):
    name, suffixes = "signal", frozenset({".npy", ".txt", ".tsv", ".csv"})
    axes, preview_side = ("steps", "channels"), 1024
    default_augment: ClassVar = [{"scale": {"factor": 1.1}}, {"translate": {"fraction": 0.05}}]

    def open(self, path: Path) -> Iterator[tuple[dict[str, Any], Loader]]:
        if path.suffix.lower() in self.suffixes - {".npy"}:
            for line, values in unlabelled_signals(path, self.size[0]):
                yield {"line": line}, partial(self.decode, arrays.encode(values))
        else:
            yield from super().open(path)


class Volumes(Arrays):
    name = "volume"
    axes, preview_side = ("depth", "height", "width", "channels"), 64
    default_augment: ClassVar = ["translate"]
