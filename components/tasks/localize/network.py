"""A network that gives one vector an image: y = [p, bx, by, bh, bw, classes].

Each cell of a grid proposes such a vector, and the answer is their mean, weighted by a softmax of their p. Unlike a
dense layer, that finds an object in places where no training image had one.
"""

from collections.abc import Hashable, Mapping, Sequence
from functools import cached_property
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from convpipe.components.models.assembly import HEAD
from convpipe.components.models.blocks import Features
from convpipe.components.models.pyramid import predictor, pyramid
from convpipe.components.ops.cells import cell_centres
from convpipe.components.tasks.base.network import Network, Tensors, to_original

STRIDES, WIDTH = (16, 32), 96


class Locator(Network):
    needs_grid = True

    def head(self, features: Features) -> keras.KerasTensor:
        return predictor(pyramid(features.maps, STRIDES, WIDTH)[0], np.zeros(len(self.output_names(HEAD))), "")

    def output_names(self, layer: str) -> Sequence[Hashable]:
        return [*range(5), *self.spec.classes]

    def postprocess(
        self, model: keras.Model, outputs: tf.Tensor, sizes: tf.Tensor, calibration: Mapping[str, Any]
    ) -> Tensors:
        _, presence, box, logits = self.decode(outputs)
        p, probabilities, sides = tf.sigmoid(presence), tf.nn.softmax(logits), tf.cast(sizes[:, None, ::-1], tf.float32)
        corners = tf.minimum(tf.maximum(to_original(tf.reshape(box, [-1, 2, 2]), sizes, self.canvas), 0.0), sides)
        start, end = tf.unstack(corners / sides, axis=1)
        return {
            "y": tf.concat([p[:, None], (start + end) / 2, (end - start)[:, ::-1], probabilities], axis=1),
            "score": p,
            "box": tf.reshape(corners, [-1, 4]),
            "label": tf.argmax(logits, axis=1, output_type=tf.int32),
        }

    @cached_property
    def centres(self) -> np.ndarray:
        return cell_centres(self.canvas.height, self.canvas.width, STRIDES[0])

    def decode(self, outputs: tf.Tensor) -> tuple[tf.Tensor, ...]:
        """The logits of the cells; and the logit of p, the box on the canvas and the logits of the classes."""
        centres, usual = self.centres, min(self.spec.input_size) / 3
        flat = tf.reshape(outputs, [-1, len(centres), outputs.shape[-1]])
        middles, halves = centres + flat[..., 1:3] * usual / 4, usual / 2 * tf.exp(4 * tf.tanh(flat[..., 3:5] / 8))
        proposals = tf.concat([flat[..., :1], middles - halves, middles + halves, flat[..., 5:]], axis=-1)
        mean = tf.reduce_sum(tf.nn.softmax(flat[..., 0])[..., None] * proposals, axis=1)
        return flat[..., 0], mean[:, 0], mean[:, 1:5], mean[:, 5:]
