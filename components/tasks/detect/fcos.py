"""A one-stage detector without anchor boxes (Tian et al., 2019).

Each cell predicts its distance to the four sides of a box, each as a distribution over a few steps (Li et al., 2020).
"""

import math
from collections.abc import Hashable, Sequence

import keras
import numpy as np
import tensorflow as tf

from convpipe.components.models.blocks import Features
from convpipe.components.models.pyramid import bottom_up, predictor, pyramid
from convpipe.components.tasks.detect.grid import Grid
from convpipe.components.tasks.detect.yolo import FIRST_SCORE, STRIDES, Yolo

BINS = np.arange(-1, 11, dtype=np.float32)  # in strides. A tiny box may lie beside the centre of its cell
USUAL_SIDE = 4  # in strides, of the boxes that a level is for


class Fcos(Yolo):
    @property
    def anchors(self) -> np.ndarray:
        """They only tell which levels may learn a box."""
        return USUAL_SIDE * np.array([STRIDES, STRIDES], float).T

    def output_names(self, layer: str) -> Sequence[Hashable]:
        return [*range(4 * len(BINS)), *self.spec.classes]

    def head(self, features: Features) -> list[keras.KerasTensor]:
        near_usual = -np.abs(BINS - USUAL_SIDE / 2) / 2
        start = np.concatenate([np.tile(near_usual, 4), [math.log(FIRST_SCORE)] * len(self.spec.classes)])
        levels = bottom_up(pyramid(features.maps, STRIDES, self.width(features)))
        return [predictor(x, start, str(stride)) for stride, x in zip(STRIDES, levels, strict=True)]

    def sides(self, outputs: list[tf.Tensor]) -> tuple[tf.Tensor, tf.Tensor]:
        """[batch, slots, 4, bins] logits of the distances to the left, top, right and bottom; and the class logits."""
        flat = tf.concat([tf.reshape(x, [-1, math.prod(x.shape[1:3]), x.shape[3]]) for x in outputs], axis=1)
        sides, logits = tf.split(flat, [4 * len(BINS), len(self.spec.classes)], axis=-1)
        return tf.reshape(sides, [-1, flat.shape[1], 4, len(BINS)]), logits

    def decode(self, outputs: list[tf.Tensor]) -> tuple[tf.Tensor, tf.Tensor]:
        sides, logits = self.sides(outputs)
        return boxes_from(sides, self.grid), logits


def boxes_from(sides: tf.Tensor, grid: Grid) -> tf.Tensor:
    """Each distance is the mean of its distribution."""
    means = tf.reshape(tf.nn.softmax(tf.reshape(sides, [-1, len(BINS)])) @ BINS[:, None], [-1, *sides.shape[1:3]])
    centres, steps = cells_of(grid)
    return centres + means * steps


def cells_of(grid: Grid) -> tuple[np.ndarray, np.ndarray]:
    """[slots, 4] each: the centre as a box, and how far a distance of 1 moves each of its sides."""
    steps = np.hstack([-grid.sizes, grid.sizes]) / USUAL_SIDE
    return np.tile(grid.centres, 2).astype(np.float32), steps.astype(np.float32)
