"""Gradients, and Canny's edges. x runs to the right and y down."""

from functools import partial

import numpy as np
import tensorflow as tf

from convpipe.components.errors import InputError, require_known
from convpipe.components.ops.filters import kernels
from convpipe.components.ops.filters.linear import along, correlate_separable, in_strips, pad
from convpipe.components.ops.images import LUMA

OPERATORS = (*kernels.EDGE_SMOOTHING, "gaussian")
HIGH_OVER_MEAN, LOW_OF_HIGH = 1.5, 0.5  # the default thresholds, from the mean of the ridges
LEAST_HIGH = 12.0  # so that a blank image has no edges
TIE = 1e-3  # magnitudes this close are equal, whichever way they were rounded
LEAST_COMPILED = 2_000_000  # pixels
TAN_22 = np.tan(np.pi / 8)


def gradients(
    images: tf.Tensor, operator: str = "sobel", sigma: float = 1, border: str = "mirror"
) -> tuple[tf.Tensor, tf.Tensor]:
    """Along x and y, above 0 where the image gets brighter. `sigma` is that of the derivative of a Gaussian."""
    require_known("operator", operator, OPERATORS)
    smooth = kernels.gaussian(sigma) if operator == "gaussian" else np.array(kernels.EDGE_SMOOTHING[operator])
    differ = kernels.gaussian(sigma, order=1) if operator == "gaussian" else np.array([-1, 0, 1])
    return correlate_separable(images, smooth, differ, border), correlate_separable(images, differ, smooth, border)


def gradient_magnitude(
    images: tf.Tensor, operator: str = "sobel", sigma: float = 1, border: str = "mirror"
) -> tf.Tensor:
    x, y = gradients(images, operator, sigma, border)
    return tf.sqrt(x * x + y * y + 1e-20)  # its own gradient stays finite where the image is flat


def gradient_direction(
    images: tf.Tensor, operator: str = "sobel", sigma: float = 1, border: str = "mirror"
) -> tf.Tensor:
    """In radians, from -pi to pi: 0 is brighter to the right, pi / 2 brighter below."""
    x, y = gradients(images, operator, sigma, border)
    return tf.atan2(y, x)


def canny(images: tf.Tensor, sigma: float = 1, low: float | None = None, high: float | None = None) -> tf.Tensor:
    """[batch, height, width, 1] booleans. The thresholds are on Sobel's magnitude of the blurred grey image."""
    reach = len(kernels.gaussian(sigma)) // 2 + 2
    # Compiling takes a moment for each size, and a server may lack XLA, so an export does without.
    is_worth_compiling = tf.executing_eagerly() and images.shape[1] * images.shape[2] >= LEAST_COMPILED
    valid = partial(_compiled_ridges if is_worth_compiling else _ridges, sigma=sigma)
    ridges = in_strips(pad(grey(images), [(reach, reach)] * 2, "replicate"), 2 * reach + 1, valid)
    if high is None and low is None:
        mean = tf.reduce_sum(ridges, (1, 2), True) / (tf.reduce_sum(tf.sign(ridges), (1, 2), True) + 1)
        most = tf.reduce_max(ridges, (1, 2), True) / 2  # in a drawing, all edges are as strong as their mean
        high = tf.maximum(tf.round(tf.minimum(HIGH_OVER_MEAN * mean, most)), LEAST_HIGH)
    high = (low or 0) / LOW_OF_HIGH if high is None else high
    return hysteresis(ridges, LOW_OF_HIGH * high if low is None else low, high)[..., None]


def grey(images: tf.Tensor) -> tf.Tensor:
    if images.shape[-1] not in (1, 3):
        raise InputError(f"Expected 1 or 3 channels, but got {images.shape[-1]}.")
    return images if images.shape[-1] == 1 else tf.tensordot(images, LUMA[:, None], 1)


def hysteresis(ridges: tf.Tensor, low: tf.Tensor | float, high: tf.Tensor | float) -> tf.Tensor:
    """Keep the [batch, height, width] magnitudes above `low` that are connected to one above `high`.

    Growing the edges by a pixel a round would take as many rounds as the longest is long. Joining sets takes few.
    """
    is_strong, is_weak = (tf.pad(mask, [(0, 0), (1, 1), (1, 1)]) for mask in (ridges > high, ridges > low))
    strong, places = tf.reshape(is_strong, [-1]), tf.where(tf.reshape(is_weak & ~is_strong, [-1]))
    nodes = tf.range(tf.shape(places)[0] + 1)
    roots = _roots(nodes, *_links(strong, places, nodes, is_strong.shape[2]))
    joined = tf.cast(tf.equal(roots[1:], 0), tf.int32)  # a GPU scatters no booleans
    edges = tf.tensor_scatter_nd_update(tf.cast(strong, tf.int32), places, joined) > 0
    return tf.reshape(edges, [-1, *is_strong.shape[1:]])[:, 1:-1, 1:-1]


def _links(strong: tf.Tensor, places: tf.Tensor, nodes: tf.Tensor, width: int) -> tuple[tf.Tensor, tf.Tensor]:
    """The pairs of nodes that touch. Weak pixels are nodes from 1 on, and all strong ones the node 0."""
    numbers = tf.tensor_scatter_nd_update(tf.where(strong, 0, -1), places, nodes[1:])
    flat, firsts, seconds = tf.cast(places[:, 0], tf.int32), [], []
    for step in (y * width + x for y in (-1, 0, 1) for x in (-1, 0, 1) if y or x):  # one by one, to save memory
        beside = tf.gather(numbers, flat + step)
        links = tf.cast(tf.where((beside >= 0) & (beside < nodes[1:]))[:, 0], tf.int32)
        firsts.append(links + 1)
        seconds.append(tf.gather(beside, links))
    return tf.concat(firsts, 0), tf.concat(seconds, 0)


def _ridges(images: tf.Tensor, sigma: float) -> tf.Tensor:
    """Non-maximum suppression: the magnitude where it peaks across the edge, else 0. It loses a margin."""
    blurred = along(along(images, kernels.gaussian(sigma), 1), kernels.gaussian(sigma), 2)[..., 0]
    x, y = along(along(blurred, [1, 2, 1], 1), [-1, 0, 1], 2), along(along(blurred, [-1, 0, 1], 1), [1, 2, 1], 2)
    magnitude = tf.sqrt(x * x + y * y)
    height, width = magnitude.shape[1] - 2, magnitude.shape[2] - 2

    def at(down: int, right: int) -> tf.Tensor:
        return magnitude[:, 1 + down : 1 + down + height, 1 + right : 1 + right + width]

    x, y, own = x[:, 1:-1, 1:-1], y[:, 1:-1, 1:-1], at(0, 0)
    is_level, is_upright, falls = tf.abs(y) <= TAN_22 * tf.abs(x) + TIE, tf.abs(x) <= TAN_22 * tf.abs(y), x * y > 0
    before, after = (
        tf.where(is_level, at(0, n), tf.where(is_upright, at(n, 0), tf.where(falls, at(n, n), at(n, -n))))
        for n in (-1, 1)
    )
    return own * tf.cast(own > tf.maximum(before + TIE, after - TIE), tf.float32)


_compiled_ridges = tf.function(_ridges, jit_compile=True, autograph=False)


def _roots(nodes: tf.Tensor, first: tf.Tensor, second: tf.Tensor) -> tf.Tensor:
    """For each node, the lowest that it is linked to, directly or not (after Shiloach and Vishkin, 1982)."""

    def join(parents: tf.Tensor, first: tf.Tensor, second: tf.Tensor) -> tuple[tf.Tensor, ...]:
        hooks = tf.math.unsorted_segment_min(tf.minimum(first, second), tf.maximum(first, second), tf.size(nodes))
        _, parents = tf.while_loop(
            lambda old, new: tf.reduce_any(tf.not_equal(old, new)),
            lambda old, new: (new, tf.gather(new, new)),
            (parents, tf.minimum(parents, hooks)),
            (any_length,) * 2,
        )
        first, second = tf.gather(parents, first), tf.gather(parents, second)
        apart = tf.where(tf.not_equal(first, second))[:, 0]
        return parents, tf.gather(first, apart), tf.gather(second, apart)

    any_length = tf.TensorShape([None])
    return tf.while_loop(lambda _, left, __: tf.size(left) > 0, join, (nodes, first, second), (any_length,) * 3)[0]
