"""Training the heat maps."""

from collections.abc import Sequence

import keras
import numpy as np
import tensorflow as tf

from convpipe.components.data.examples import Example
from convpipe.components.ops.cells import nearness
from convpipe.components.tasks.base.network import Tensors
from convpipe.components.tasks.base.objective import DefaultRecipe, Losses, Objective, default_epochs
from convpipe.components.tasks.landmarks.network import STRIDES, Heatmaps
from convpipe.components.transforms.base import View

HEAT_WEIGHT, SPREAD = 0.3, 0.6  # the spread is in cells


class HeatmapObjective(Objective[Heatmaps]):
    def recipe(self, examples: Sequence[Example], device: str) -> DefaultRecipe:
        epochs = default_epochs(self.spec, len(examples), device, 700, 100)
        return DefaultRecipe(epochs, 16, 6e-3, 0.05, backbone_rate=0.08)

    def targets(self, examples: Sequence[Example], views: Sequence[View]) -> dict[str, np.ndarray]:
        """A point that is not labelled, or not in view, does not count."""
        points = np.stack([view.points for view in views])
        counts = np.asarray(
            ((points >= 0) & (points <= (self.network.canvas.width, self.network.canvas.height))).all(axis=-1)
        )
        return {
            "points": np.where(counts[..., None], points, 0).astype(np.float32),
            "counts": counts.astype(np.float32),
            "absent": np.isnan(points).all(axis=(1, 2)).astype(np.float32),
        }

    def losses(self, model: keras.Model, outputs: tf.Tensor, targets: Tensors) -> Losses:
        heat, points, presence = self.network.decode(outputs)
        counts, present = targets["counts"], tf.reduce_max(targets["counts"], axis=1)
        distance = tf.sqrt(tf.reduce_sum(((points - targets["points"]) / STRIDES[0]) ** 2, axis=-1) + 1e-4)
        target_heat = nearness(self.network.centres, targets["points"], SPREAD * STRIDES[0])
        heat_loss = -tf.reduce_sum(target_heat * tf.nn.log_softmax(heat), axis=-1)
        known = present + targets["absent"]
        presence_loss = tf.nn.sigmoid_cross_entropy_with_logits(present, presence)
        return {
            "distance": (tf.reduce_sum(counts * distance), tf.reduce_sum(counts)),
            "heat": (HEAT_WEIGHT * tf.reduce_sum(counts * heat_loss), tf.reduce_sum(counts)),
            "presence": (tf.reduce_sum(known * presence_loss), tf.reduce_sum(known)),
        }
