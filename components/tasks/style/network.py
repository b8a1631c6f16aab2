"""A network that stylises in one pass."""

from collections.abc import Callable, Mapping
from typing import Any

import keras
import tensorflow as tf

from convpipe.components.models.assembly import HEAD
from convpipe.components.models.blocks import Features
from convpipe.components.models.fusion import any_size, fused
from convpipe.components.models.restyler import mirrored
from convpipe.components.tasks.base.network import Network, Prepare, Tensors

STRIDE = 4  # each side must be a multiple of it
GRAIN = 12.0  # the deviation of the added noise, in grey levels


class FeedForward(Network):
    def head(self, features: Features) -> keras.KerasTensor:
        return keras.layers.Conv2D(3, 3, name=HEAD)(mirrored(features.maps[1]))

    def forward(self, model: keras.Model, prepare: Prepare = fused) -> Callable[..., Any]:
        prepared = prepare(any_size(model))

        def run(canvases: tf.Tensor, training: bool = False) -> tf.Tensor:
            height, width = tf.unstack(tf.shape(canvases)[1:3])
            for axis, side in ((1, height), (2, width)):
                canvases = tf.gather(canvases, tf.minimum(tf.range(side + -side % STRIDE), side - 1), axis=axis)
            # A convolution can draw no strokes on a flat sky, so it gets a grain to start them from.
            seed = tf.cast(tf.reduce_sum(canvases[:, :8]), tf.int32) if training else 0
            canvases += tf.random.stateless_normal([*tf.unstack(tf.shape(canvases)[1:3]), 1], [seed, 0], stddev=GRAIN)
            return prepared(canvases, training=training)[:, :height, :width]

        return run

    def postprocess(
        self, model: keras.Model, outputs: tf.Tensor, sizes: tf.Tensor, calibration: Mapping[str, Any]
    ) -> Tensors:
        pixels = to_pixels(outputs)
        with tf.control_dependencies([tf.debugging.check_numerics(pixels, "The model answers NaN.")]):
            # Alone, an image gets its own size back. A batch is one of training canvases.
            size = tf.where(tf.shape(sizes)[0] == 1, sizes[0], tf.shape(pixels)[1:3])
        pixels = tf.saturate_cast(tf.image.resize(pixels, size, "bicubic") + 0.5, tf.uint8)
        return {"image_bytes": tf.io.encode_png(pixels, compression=1)}


def to_pixels(outputs: tf.Tensor) -> tf.Tensor:
    return 255 * tf.sigmoid(outputs)
