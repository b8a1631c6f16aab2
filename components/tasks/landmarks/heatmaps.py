"""A heat map for each point. Every cell votes for a place, and the point is their mean under a softmax of the heat."""

from collections.abc import Hashable, Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from components.data.examples import Example
from components.models.assembly import HEAD, Blueprint, assemble
from components.models.pyramid import predictor, pyramid
from components.ops.cells import cell_centres, nearness
from components.tasks.method import Defaults, Losses, Method
from components.transforms.base import View

STRIDES, WIDTH = (8, 16, 32), 96
HEAT_WEIGHT, SPREAD = 0.3, 0.6  # the spread is in cells


class Heatmaps(Method):
    def build(self, blueprint: Blueprint) -> keras.Model:
        start = np.zeros(len(self.output_names(HEAD)))
        return assemble(
            blueprint, lambda found: predictor(pyramid(found.maps, STRIDES, WIDTH)[0], start, ""), grid=True
        )

    def output_names(self, layer: str) -> Sequence[Hashable]:
        return [*((field, name) for field in ("heat", "x", "y") for name in self.plan.classes), "presence"]

    def defaults(self, examples: Sequence[Example], device: str) -> Defaults:
        epochs = self.usual_epochs(len(examples), device, 700, 100)
        return Defaults(epochs, 16, 6e-3, 0.05, backbone_rate=0.08)

    def targets(self, examples: Sequence[Example], views: Sequence[View]) -> dict[str, np.ndarray]:
        """A point that is not labelled, or not in view, does not count."""
        points = np.stack([view.points for view in views])
        counts = np.asarray(((points >= 0) & (points <= (self.canvas.width, self.canvas.height))).all(axis=-1))
        return {
            "points": np.where(counts[..., None], points, 0).astype(np.float32),
            "counts": counts.astype(np.float32),
            "absent": np.isnan(points).all(axis=(1, 2)).astype(np.float32),
        }

    def losses(self, outputs: tf.Tensor, targets: dict[str, tf.Tensor]) -> Losses:
        heat, points, presence = self._decode(outputs)
        counts, present = targets["counts"], tf.reduce_max(targets["counts"], axis=1)
        apart = tf.sqrt(tf.reduce_sum(((points - targets["points"]) / STRIDES[0]) ** 2, axis=-1) + 1e-4)
        wanted = nearness(self._centres(), targets["points"], SPREAD * STRIDES[0])
        astray = -tf.reduce_sum(wanted * tf.nn.log_softmax(heat), axis=-1)
        known = present + targets["absent"]
        wrong = tf.nn.sigmoid_cross_entropy_with_logits(present, presence)
        return {
            "distance": (tf.reduce_sum(counts * apart), tf.reduce_sum(counts)),
            "heat": (HEAT_WEIGHT * tf.reduce_sum(counts * astray), tf.reduce_sum(counts)),
            "presence": (tf.reduce_sum(known * wrong), tf.reduce_sum(known)),
        }

    def decide(self, outputs: tf.Tensor, sizes: tf.Tensor, calibration: dict[str, Any]) -> dict[str, tf.Tensor]:
        _, points, presence = self._decode(outputs)
        return {"points": self.to_original(points, sizes), "score": tf.sigmoid(presence)}

    def _centres(self) -> np.ndarray:
        return cell_centres(self.canvas.height, self.canvas.width, STRIDES[0])

    def _decode(self, outputs: tf.Tensor) -> tuple[tf.Tensor, ...]:
        """[batch, points, cells] logits, [batch, points, 2] places on the canvas, and the logit of the presence."""
        centres, count = self._centres(), len(self.plan.classes)
        maps = tf.transpose(tf.reshape(outputs, [-1, len(centres), 3 * count + 1]), [0, 2, 1])
        heat, *shifts, presence = tf.split(maps, [count, count, count, 1], axis=1)
        weights = tf.nn.softmax(heat)
        votes = [tf.reduce_sum(weights * (centres[:, n] + STRIDES[0] * shifts[n]), axis=-1) for n in range(2)]
        return heat, tf.stack(votes, axis=-1), tf.reduce_sum(tf.nn.softmax(presence) * presence, axis=(1, 2))
