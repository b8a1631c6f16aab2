"""Reading places from a grid of cells."""

import numpy as np
import tensorflow as tf


def cell_centres(height: int, width: int, stride: int) -> np.ndarray:
    """[cells, 2], as x and y, row by row."""
    y, x = np.indices((height // stride, width // stride)).reshape(2, -1)
    return ((np.stack([x, y], axis=1) + 0.5) * stride).astype(np.float32)


def nearness(centres: np.ndarray, places: tf.Tensor, spread: tf.Tensor | float) -> tf.Tensor:
    """[..., cells] for [..., 2] places: a bell around each, which adds up to 1."""
    return tf.nn.softmax(-tf.reduce_sum(((centres - places[..., None, :]) / spread) ** 2, axis=-1) / 2)
