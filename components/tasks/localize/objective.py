"""Training the locator."""

from collections.abc import Sequence

import keras
import numpy as np
import tensorflow as tf

from convpipe.components.data.examples import Example
from convpipe.components.ops.boxes import ciou
from convpipe.components.ops.cells import nearness
from convpipe.components.tasks.base.network import Tensors
from convpipe.components.tasks.base.objective import DefaultRecipe, Losses, Objective, default_epochs
from convpipe.components.tasks.localize.network import STRIDES, Locator
from convpipe.components.transforms.base import View

LEAST_VISIBLE = 0.5  # a smaller part of an object is neither there nor absent
BOX_WEIGHT, CELL_WEIGHT = 4.0, 0.5


class LocatorObjective(Objective[Locator]):
    def recipe(self, examples: Sequence[Example], device: str) -> DefaultRecipe:
        epochs = default_epochs(self.spec, len(examples), device, 400, 80)
        return DefaultRecipe(epochs, 16, 4e-3, 0.05, backbone_rate=0.08)

    def targets(self, examples: Sequence[Example], views: Sequence[View]) -> dict[str, np.ndarray]:
        visible = np.array([view.visible.sum() for view in views])
        return {
            "present": (visible >= LEAST_VISIBLE).astype(np.float32),
            "absent": (visible == 0).astype(np.float32),
            "box": np.array([view.boxes[0] if view.visible.any() else [0, 0, 1, 1] for view in views], np.float32),
            "class": np.array([view.tags.sum() for view in views], np.int32),
        }

    def losses(self, model: keras.Model, outputs: tf.Tensor, targets: Tensors) -> Losses:
        """Where nothing is there, only p counts."""
        cells, presence, box, logits = self.network.decode(outputs)
        present, known, truth = targets["present"], targets["present"] + targets["absent"], targets["box"]
        spread = tf.maximum((truth[:, None, 2:] - truth[:, None, :2]) / 6, STRIDES[0] / 2)
        each = {
            "box": BOX_WEIGHT * (1 - ciou(box, truth, keras.ops)),
            "class": tf.nn.sparse_softmax_cross_entropy_with_logits(targets["class"], logits),
            "cells": -CELL_WEIGHT
            * tf.reduce_sum(
                nearness(self.network.centres, (truth[:, :2] + truth[:, 2:]) / 2, spread) * tf.nn.log_softmax(cells),
                axis=1,
            ),
        }
        presence_loss = tf.nn.sigmoid_cross_entropy_with_logits(present, presence)
        return {"presence": (tf.reduce_sum(known * presence_loss), tf.reduce_sum(known))} | {
            name: (tf.reduce_sum(present * loss), tf.reduce_sum(present)) for name, loss in each.items()
        }
