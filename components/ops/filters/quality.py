"""How close images are to clean ones. Each gives one value an image."""

import tensorflow as tf

from convpipe.components.errors import InputError
from convpipe.components.ops.filters import kernels
from convpipe.components.ops.filters.linear import along, in_strips

WINDOW = kernels.gaussian(1.5, 11)


def psnr(images: tf.Tensor, clean: tf.Tensor, peak: float = 255) -> tf.Tensor:
    """The peak signal-to-noise ratio, in decibels."""
    _check(images, clean, 1)
    return tf.image.psnr(images, clean, peak)


def ssim(images: tf.Tensor, clean: tf.Tensor, peak: float = 255) -> tf.Tensor:
    """The structural similarity of Wang et al. (2004). TensorFlow's own needs gigabytes for one large photo."""
    _check(images, clean, len(WINDOW))

    def mean(values: tf.Tensor) -> tf.Tensor:
        return along(along(values, WINDOW, 1), WINDOW, 2)

    def valid(both: tf.Tensor) -> tf.Tensor:
        a, b = tf.split(both, 2, axis=-1)
        product, squares = (first := mean(a)) * (second := mean(b)), first**2 + second**2
        brightness = (2 * product + (0.01 * peak) ** 2) / (squares + (0.01 * peak) ** 2)
        structure = (2 * (mean(a * b) - product) + (0.03 * peak) ** 2) / (
            mean(a * a + b * b) - squares + (0.03 * peak) ** 2
        )
        return tf.reduce_mean(brightness * structure, axis=(2, 3))

    return tf.reduce_mean(in_strips(tf.concat([images, clean], axis=-1), len(WINDOW), valid), axis=1)


def _check(images: tf.Tensor, clean: tf.Tensor, least: int) -> None:
    if images.shape[1:] != clean.shape[1:] or min(images.shape[1:3]) < least:
        raise InputError(
            f"Expected one shape, of at least {least} px, but got {images.shape[1:]} and {clean.shape[1:]}."
        )
