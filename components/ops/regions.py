"""What two-stage detectors need of boxes (Ren et al., 2015; He et al., 2017)."""

import math
from typing import Any

import numpy as np
import tensorflow as tf

MOST_GROWTH = math.log(1000 / 16)
Weights = tuple[float, float, float, float]


def encode_boxes(boxes: Any, references: Any, weights: Weights = (1, 1, 1, 1), xp: Any = np) -> Any:
    """[..., 4]: the shift of the centre in sides of the reference, and the logarithms of the ratios of the sides."""
    sides = references[..., 2:] - references[..., :2]
    shift = (boxes[..., :2] + boxes[..., 2:] - references[..., :2] - references[..., 2:]) / 2 / sides
    growth = xp.log((boxes[..., 2:] - boxes[..., :2]) / sides)
    return xp.concatenate([shift, growth], axis=-1) * np.array(weights, np.float32)


def decode_boxes(codes: tf.Tensor, references: Any, weights: Weights = (1, 1, 1, 1)) -> tf.Tensor:
    codes, sides = codes / np.array(weights, np.float32), references[..., 2:] - references[..., :2]
    centres = codes[..., :2] * sides + (references[..., :2] + references[..., 2:]) / 2
    halves = tf.exp(tf.minimum(codes[..., 2:], MOST_GROWTH)) * sides / 2
    return tf.concat([centres - halves, centres + halves], axis=-1)


def roi_align(maps: tf.Tensor, boxes: tf.Tensor, size: int, stride: float = 1, samples: int = 2) -> tf.Tensor:
    """[batch, R, size, size, C] from [batch, H, W, C] maps and [batch, R, 4] boxes in pixels of the input.

    Each bin is the mean of `samples` x `samples` bilinear readings. That is linear along each axis, so it is two
    matrix products, which every runtime has and whose gradient is deterministic.
    """
    (height, width, channels), count = maps.shape[1:], boxes.shape[1]
    down = _readings(boxes[..., 1] / stride, boxes[..., 3] / stride, height, size, samples)
    across = _readings(boxes[..., 0] / stride, boxes[..., 2] / stride, width, size, samples)
    rows = tf.reshape(down, [-1, count * size, height]) @ tf.reshape(maps, [-1, height, width * channels])
    columns = tf.reshape(tf.tile(across, [1, 1, size, 1]), [-1, size, width]) @ tf.reshape(rows, [-1, width, channels])
    return tf.reshape(columns, [-1, count, size, size, channels])


def _readings(start: tf.Tensor, stop: tf.Tensor, cells: int, size: int, samples: int) -> tf.Tensor:
    """[batch, R, size, cells]: how much each bin takes of each cell."""
    total = 0.0
    for sample in range(samples):
        shares = (np.arange(size, dtype=np.float32) + (sample + 0.5) / samples) / size
        places = (start[..., None] + shares * (stop - start)[..., None] - 0.5)[..., None]  # a cell's middle is at 0.5
        near = tf.nn.relu(1 - tf.abs(tf.clip_by_value(places, 0, cells - 1) - np.arange(cells, dtype=np.float32)))
        total += near * tf.cast((places >= -1) & (places <= cells), tf.float32)
    return total / samples
