"""Shifting, blurring, sharpening and the median."""

import numpy as np
import tensorflow as tf

from convpipe.components.errors import InputError
from convpipe.components.ops.filters import kernels
from convpipe.components.ops.filters.linear import correlate_separable, in_strips, pad

LARGEST_COMPARED = 5  # beyond it, sorting is quicker than comparing whole images


def shift(images: tf.Tensor, right: int = 0, down: int = 0, border: str = "zero", value: float = 0) -> tf.Tensor:
    padded = pad(images, [(max(by, 0), max(-by, 0)) for by in (down, right)], border, value)
    return padded[:, max(-down, 0) :, max(-right, 0) :][:, : images.shape[1], : images.shape[2]]


def box_blur(images: tf.Tensor, size: int = 3, border: str = "mirror", value: float = 0) -> tf.Tensor:
    return correlate_separable(images, np.full(size, 1 / size), np.full(size, 1 / size), border, value)


def gaussian_blur(
    images: tf.Tensor, sigma: float = 1, size: int | None = None, border: str = "mirror", value: float = 0
) -> tf.Tensor:
    return correlate_separable(images, kernels.gaussian(sigma, size), kernels.gaussian(sigma, size), border, value)


def sharpen(images: tf.Tensor, amount: float = 1, border: str = "mirror", value: float = 0) -> tf.Tensor:
    """Adds what a 3x3 box blur takes away."""
    return images + amount * (images - box_blur(images, 3, border, value))


def unsharp_mask(
    images: tf.Tensor, sigma: float = 1, amount: float = 1, border: str = "mirror", value: float = 0
) -> tf.Tensor:
    """Adds what a Gaussian blur takes away."""
    return images + amount * (images - gaussian_blur(images, sigma, None, border, value))


def median(images: tf.Tensor, size: int = 3, border: str = "mirror", value: float = 0) -> tf.Tensor:
    if size % 2 == 0 or size < 1:
        raise InputError(f"A median's size must be odd, and it is {size}.")

    def valid(strip: tf.Tensor) -> tf.Tensor:
        height, width = strip.shape[1] - size + 1, strip.shape[2] - size + 1
        window = [strip[:, y : y + height, x : x + width] for y in range(size) for x in range(size)]
        if size <= LARGEST_COMPARED:
            return _middle(window)
        return tf.raw_ops.NthElement(input=tf.stack(window, axis=-1), n=len(window) // 2)

    return in_strips(pad(images, [(size // 2, size // 2)] * 2, border, value), size, valid, size**2 // 9 + 1)


def _middle(values: list[tf.Tensor]) -> tf.Tensor:
    """The median by forgetful selection: hold just over half of the values, and drop their least and greatest."""
    count = len(values) // 2 + 2
    kept, waiting = values[:count], values[count:]
    while len(kept) > 1:
        for n in range(len(kept) - 1):
            kept[n], kept[-1] = tf.minimum(kept[n], kept[-1]), tf.maximum(kept[n], kept[-1])
        for n in range(1, len(kept) - 1):
            kept[0], kept[n] = tf.minimum(kept[0], kept[n]), tf.maximum(kept[0], kept[n])
        kept, waiting = kept[1:-1] + waiting[:1], waiting[1:]
    return kept[0]
