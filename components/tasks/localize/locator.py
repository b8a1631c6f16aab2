"""A network that gives one vector an image: y = [p, bx, by, bh, bw, classes].

Each cell of a grid proposes such a vector, and the answer is their mean, weighted by a softmax of their p. Unlike a
dense layer, that finds an object in places where no training image had one.
"""

from collections.abc import Hashable, Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from components.data.examples import Example
from components.models.assembly import HEAD, Blueprint, assemble
from components.models.pyramid import predictor, pyramid
from components.ops.boxes import ciou
from components.ops.cells import cell_centres, nearness
from components.tasks.method import Defaults, Losses, Method
from components.transforms.base import View

STRIDES, WIDTH = (16, 32), 96
LEAST_VISIBLE = 0.5  # a smaller part of an object is neither there nor absent
BOX_WEIGHT, CELL_WEIGHT = 4.0, 0.5


class Locator(Method):
    def build(self, blueprint: Blueprint) -> keras.Model:
        start = np.zeros(len(self.output_names(HEAD)))
        return assemble(
            blueprint, lambda found: predictor(pyramid(found.maps, STRIDES, WIDTH)[0], start, ""), grid=True
        )

    def output_names(self, layer: str) -> Sequence[Hashable]:
        return [*range(5), *self.plan.classes]

    def defaults(self, examples: Sequence[Example], device: str) -> Defaults:
        epochs = self.usual_epochs(len(examples), device, 400, 80)
        return Defaults(epochs, 16, 4e-3, 0.05, backbone_rate=0.08)

    def targets(self, examples: Sequence[Example], views: Sequence[View]) -> dict[str, np.ndarray]:
        visible = np.array([view.visible.sum() for view in views])
        return {
            "present": (visible >= LEAST_VISIBLE).astype(np.float32),
            "absent": (visible == 0).astype(np.float32),
            "box": np.array([view.boxes[0] if view.visible.any() else [0, 0, 1, 1] for view in views], np.float32),
            "class": np.array([view.tags.sum() for view in views], np.int32),
        }

    def losses(self, outputs: tf.Tensor, targets: dict[str, tf.Tensor]) -> Losses:
        """Where nothing is there, only p counts."""
        cells, presence, box, logits = self._decode(outputs)
        present, known, truth = targets["present"], targets["present"] + targets["absent"], targets["box"]
        spread = tf.maximum((truth[:, None, 2:] - truth[:, None, :2]) / 6, STRIDES[0] / 2)
        each = {
            "box": BOX_WEIGHT * (1 - ciou(box, truth, keras.ops)),
            "class": tf.nn.sparse_softmax_cross_entropy_with_logits(targets["class"], logits),
            "cells": -CELL_WEIGHT
            * tf.reduce_sum(
                nearness(self._centres(), (truth[:, :2] + truth[:, 2:]) / 2, spread) * tf.nn.log_softmax(cells), axis=1
            ),
        }
        wrong = tf.nn.sigmoid_cross_entropy_with_logits(present, presence)
        return {"presence": (tf.reduce_sum(known * wrong), tf.reduce_sum(known))} | {
            name: (tf.reduce_sum(present * loss), tf.reduce_sum(present)) for name, loss in each.items()
        }

    def decide(self, outputs: tf.Tensor, sizes: tf.Tensor, calibration: dict[str, Any]) -> dict[str, tf.Tensor]:
        _, presence, box, logits = self._decode(outputs)
        p, probabilities, sides = tf.sigmoid(presence), tf.nn.softmax(logits), tf.cast(sizes[:, None, ::-1], tf.float32)
        corners = tf.minimum(tf.maximum(self.to_original(tf.reshape(box, [-1, 2, 2]), sizes), 0.0), sides)
        start, end = tf.unstack(corners / sides, axis=1)
        return {
            "y": tf.concat([p[:, None], (start + end) / 2, (end - start)[:, ::-1], probabilities], axis=1),
            "score": p,
            "box": tf.reshape(corners, [-1, 4]),
            "label": tf.argmax(logits, axis=1, output_type=tf.int32),
        }

    def _centres(self) -> np.ndarray:
        return cell_centres(self.canvas.height, self.canvas.width, STRIDES[0])

    def _decode(self, outputs: tf.Tensor) -> tuple[tf.Tensor, ...]:
        """The logits of the cells; and the logit of p, the box on the canvas and the logits of the classes."""
        centres, usual = self._centres(), min(self.plan.input_size) / 3
        flat = tf.reshape(outputs, [-1, len(centres), outputs.shape[-1]])
        middles, halves = centres + flat[..., 1:3] * usual / 4, usual / 2 * tf.exp(4 * tf.tanh(flat[..., 3:5] / 8))
        proposals = tf.concat([flat[..., :1], middles - halves, middles + halves, flat[..., 5:]], axis=-1)
        mean = tf.reduce_sum(tf.nn.softmax(flat[..., 0])[..., None] * proposals, axis=1)
        return flat[..., 0], mean[:, 0], mean[:, 1:5], mean[:, 5:]
