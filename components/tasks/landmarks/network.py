"""A heat map for each point. Every cell votes for a place, and the point is their mean under a softmax of the heat."""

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

STRIDES, WIDTH = (8, 16, 32), 96


class Heatmaps(Network):
    needs_grid = True

    def head(self, features: Features) -> keras.KerasTensor:
        return predictor(pyramid(features.maps, STRIDES, WIDTH)[0], np.zeros(len(self.output_names(HEAD))), "")

    def output_names(self, layer: str) -> Sequence[Hashable]:
        return [*((field, name) for field in ("heat", "x", "y") for name in self.spec.classes), "presence"]

    def postprocess(
        self, model: keras.Model, outputs: tf.Tensor, sizes: tf.Tensor, calibration: Mapping[str, Any]
    ) -> Tensors:
        _, points, presence = self.decode(outputs)
        return {"points": to_original(points, sizes, self.canvas), "score": tf.sigmoid(presence)}

    @cached_property
    def centres(self) -> np.ndarray:
        return cell_centres(self.canvas.height, self.canvas.width, STRIDES[0])

    def decode(self, outputs: tf.Tensor) -> tuple[tf.Tensor, ...]:
        """[batch, points, cells] logits, [batch, points, 2] places on the canvas, and the logit of the presence."""
        centres, count = self.centres, len(self.spec.classes)
        maps = tf.transpose(tf.reshape(outputs, [-1, len(centres), 3 * count + 1]), [0, 2, 1])
        heat, *shifts, presence = tf.split(maps, [count, count, count, 1], axis=1)
        weights = tf.nn.softmax(heat)
        votes = [tf.reduce_sum(weights * (centres[:, n] + STRIDES[0] * shifts[n]), axis=-1) for n in range(2)]
        return heat, tf.stack(votes, axis=-1), tf.reduce_sum(tf.nn.softmax(presence) * presence, axis=(1, 2))
