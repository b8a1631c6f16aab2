"""Several passes over an image, inside a TensorFlow graph."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import keras
import tensorflow as tf

from convpipe.components.modalities.base import Modality
from convpipe.components.tasks.base.multi_pass import Array, Backend, MultiPass
from convpipe.components.tasks.base.network import Tensors
from convpipe.components.tasks.base.prediction import CLASS_OUTPUTS


@dataclass
class GraphBackend(Backend):
    image: tf.Tensor
    modality: Modality
    calibration: Mapping[str, Any]
    network: Callable[[tf.Tensor, tf.Tensor], Tensors]
    locator: Callable[[tf.Tensor], tf.Tensor]

    def __post_init__(self) -> None:
        self.xp, self.size = keras.ops, tf.cast(tf.reverse(tf.shape(self.image)[:2], [0]), tf.float32)

    def cast(self, x: Array, dtype: str) -> Array:
        return tf.cast(x, dtype)

    def each(self, function: Callable[[Array], Array], rows: Array, shape: tuple[int, ...]) -> Array:
        def shaped(row: tf.Tensor) -> tf.Tensor:
            return tf.ensure_shape(function(row), shape)

        return tf.map_fn(shaped, rows, fn_output_signature=tf.TensorSpec(shape), parallel_iterations=2)

    def fit(self, window: Array) -> Array:
        return self.modality.fit(self._part(window)[None])[0]

    def resize(self, size: Array) -> Array:
        return _resized(self.image, size)

    def warp(self, window: Array, size: Array, matrix: Array) -> Array:
        # TensorFlow counts from a pixel's centre, and we from its corner.
        shift = matrix[:, 2] + tf.reduce_sum(matrix[:, :2], axis=1) / 2 - 0.5
        transform = tf.concat([matrix[0, :2], shift[:1], matrix[1, :2], shift[1:], [0.0, 0.0]], axis=0)
        return tf.raw_ops.ImageProjectiveTransformV3(
            images=_resized(self._part(window), size)[None],
            transforms=transform[None],
            output_shape=self.modality.size,
            fill_value=0.0,
            interpolation="BILINEAR",
        )[0]

    def answer(self, canvas: Array, size: Array) -> dict[str, Array]:
        outputs = self.network(
            tf.ensure_shape(canvas, self.modality.shape)[None], tf.cast(tf.reverse(size, [0])[None], tf.int32)
        )
        return {name: batch[0] for name, batch in outputs.items()}

    def locate(self, image: Array) -> Array:
        return self.locator(image[None])

    def suppress(self, boxes: Array, scores: Array, most: int, threshold: float, floor: float) -> Array:
        return tf.image.non_max_suppression(boxes, scores, most, threshold, floor)

    def _part(self, window: Array) -> tf.Tensor:
        x0, y0, x1, y1 = tf.unstack(tf.cast(window, tf.int32), 4)
        return self.image[y0:y1, x0:x1]


def _resized(image: tf.Tensor, size: tf.Tensor) -> tf.Tensor:
    return tf.image.resize(image, tf.cast(tf.reverse(size, [0]), tf.int32), antialias=True)


def batched(multi_pass: MultiPass, one: Callable[[tf.Tensor], Tensors], count: tf.Tensor, specs: Tensors) -> Tensors:
    """The outputs of `one` for each number up to `count`. Those whose length varies are padded to the longest."""

    def padded(number: tf.Tensor) -> tuple[Tensors, tf.Tensor]:
        outputs = dict(one(number))
        length = tf.shape(outputs[multi_pass.row_outputs[0]])[0]
        for name in multi_pass.row_outputs:
            gaps = [[0, most - length]] + [[0, 0]] * (len(specs[name].shape) - 1)
            outputs[name] = tf.pad(outputs[name], gaps, constant_values=-1 if name in CLASS_OUTPUTS else 0)
        return outputs, length

    most = multi_pass.most_rows
    signature = {name: tf.TensorSpec(spec.shape, spec.dtype) for name, spec in specs.items()}, tf.int32
    batch, lengths = tf.map_fn(padded, tf.range(count), fn_output_signature=signature, parallel_iterations=1)
    longest = tf.reduce_max(lengths)
    return {name: x[:, :longest] if name in multi_pass.row_outputs else x for name, x in batch.items()}
