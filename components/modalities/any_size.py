"""Images that keep their shape, for a network that takes any size. They go through it one at a time."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from convpipe.components.modalities.images import Images

if TYPE_CHECKING:
    import tensorflow as tf

    from convpipe.components.modalities.base import Endpoint, Predict


class AnySizeImages(Images):
    @abstractmethod
    def fitted_size(self, sides: Any, xp: Any) -> Any:
        """The height and width that the network gets, from the original's. Both are floats."""

    @property
    def canvas_shape(self) -> tuple[int | None, ...]:
        return None, None, 3

    @property
    def batch_size(self) -> int:
        return 1

    def extent(self, height: int, width: int) -> tuple[int, int]:
        down, across = self.fitted_size(np.array([height, width], np.float32), np)
        return int(down), int(across)

    def fit(self, batch: tf.Tensor) -> tf.Tensor:
        import keras
        import tensorflow as tf

        sides = self.fitted_size(tf.cast(tf.shape(batch)[1:3], tf.float32), keras.ops)
        return tf.image.resize(batch, tf.cast(sides, tf.int32), antialias=True)

    def endpoints(self, fit: Callable[[tf.Tensor], tf.Tensor], predict: Predict) -> dict[str, Endpoint]:
        import tensorflow as tf

        @tf.function(input_signature=[tf.TensorSpec([None, None, 3], tf.uint8)], autograph=False)
        def one(image: tf.Tensor) -> dict[str, tf.Tensor]:
            return {name: batch[0] for name, batch in predict(fit(image[None]), tf.shape(image)[None, :2]).items()}

        def each(decode: Callable[[tf.Tensor], tf.Tensor], batch: tf.Tensor) -> dict[str, tf.Tensor]:
            specs = {
                name: tf.TensorSpec(x.shape, x.dtype)
                for name, x in one.get_concrete_function().structured_outputs.items()
            }
            return dict(
                tf.map_fn(lambda given: one(decode(given)), batch, fn_output_signature=specs, parallel_iterations=1)
            )

        encoded = tf.TensorSpec([None], tf.string, "image_bytes")
        return {
            "serving_default": (lambda image_bytes: each(self._graph_decode, image_bytes), encoded),
            "serving_pixels": (lambda images: each(tf.identity, images), self.input_spec()),
        }


class ShortSideImages(AnySizeImages):
    """`size` holds the length of the short side, and the most that the long one may have."""

    def fitted_size(self, sides: Any, xp: Any) -> Any:
        scale = xp.minimum(self.size[0] / xp.min(sides), self.size[1] / xp.max(sides))
        return xp.maximum(xp.floor(sides * scale + 0.01), 1)
