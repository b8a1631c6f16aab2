"""The losses of the FCOS detector: those of YOLO, and the distribution focal loss on each side (Li et al., 2020)."""

from collections.abc import Sequence

import keras
import tensorflow as tf

from convpipe.components.data.examples import Example
from convpipe.components.tasks.base.network import Tensors
from convpipe.components.tasks.base.objective import DefaultRecipe, Losses, default_epochs
from convpipe.components.tasks.detect.fcos import BINS, Fcos, boxes_from, cells_of
from convpipe.components.tasks.detect.yolo_loss import YoloObjective, yolo_losses

SIDE_WEIGHT = 0.5


class FcosObjective(YoloObjective):
    network: Fcos

    def recipe(self, examples: Sequence[Example], device: str) -> DefaultRecipe:
        epochs = default_epochs(self.spec, len(examples), device, 270, 60)
        batch_size, rate = (16, 3e-3) if device == "gpu" else (8, 6e-3)
        return DefaultRecipe(epochs, batch_size, rate, 0.15, optimizer="muon", backbone_rate=0.12, trains_gates=False)

    def losses(self, model: keras.Model, outputs: list[tf.Tensor], targets: Tensors) -> Losses:
        (sides, logits), grid = self.network.sides(outputs), self.network.grid

        def side_loss(slots: tf.Tensor, truth: tf.Tensor) -> tf.Tensor:
            centres, steps = (tf.gather(x, slots % len(x)) for x in cells_of(grid))
            distances = tf.clip_by_value((truth[:, None] - centres) / steps, BINS[0], BINS[-1])
            shares = tf.nn.relu(1 - tf.abs(distances[..., None] - BINS))  # of the two nearest bins
            chosen = tf.gather(tf.reshape(sides, [-1, 4, len(BINS)]), slots)
            return -SIDE_WEIGHT * tf.reduce_sum(shares * tf.nn.log_softmax(chosen), axis=[2, 3]) / 4

        return yolo_losses(boxes_from(sides, grid), logits, targets, self.network.details.class_weights, side_loss)
