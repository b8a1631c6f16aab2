"""Images that go through the network at their own size, one at a time."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from convpipe.components.modalities.images import Images

if TYPE_CHECKING:
    import tensorflow as tf

    from convpipe.components.modalities.base import Endpoint, Predict

MOST_PIXELS = 1920 * 1080  # a larger image is shrunk to this, which bounds the network's memory
MOST_SIDE = 8192


class FullSizeImages(Images):
    @property
    def canvas_shape(self) -> tuple[int | None, ...]:
        return None, None, 3

    @property
    def batch_size(self) -> int:
        return 1

    def fit(self, batch: tf.Tensor) -> tf.Tensor:
        import tensorflow as tf

        sides = tf.cast(tf.shape(batch)[1:3], tf.float32)
        scale = tf.reduce_min([1.0, tf.sqrt(MOST_PIXELS / tf.reduce_prod(sides)), MOST_SIDE / tf.reduce_max(sides)])
        return tf.image.resize(batch, tf.cast(tf.math.ceil(sides * scale), tf.int32), antialias=True)

    def endpoints(self, fit: Callable[[tf.Tensor], tf.Tensor], prediction: Predict) -> dict[str, Endpoint]:
        import tensorflow as tf

        from convpipe.components.ops import graph_decoding

        def each(decode: Callable[[tf.Tensor], tf.Tensor], batch: tf.Tensor) -> dict[str, tf.Tensor]:
            def one(given: tf.Tensor) -> tf.Tensor:
                image = decode(given)
                return prediction(fit(image[None]), tf.shape(image)[None, :2])["image_bytes"][0]

            return {
                "image_bytes": tf.map_fn(
                    one, batch, fn_output_signature=tf.TensorSpec([], tf.string), parallel_iterations=1
                )
            }

        decode = partial(graph_decoding.decode, decoding=self.decoding)
        encoded = tf.TensorSpec([None], tf.string, "image_bytes")
        return {
            "serving_default": (lambda image_bytes: each(decode, image_bytes), encoded),
            "serving_pixels": (lambda images: each(tf.identity, images), self.input_spec()),
        }
