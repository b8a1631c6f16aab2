"""Cross-correlation and convolution. Each channel is filtered by itself."""

from collections.abc import Callable, Sequence

import numpy as np
import tensorflow as tf
from numpy.typing import ArrayLike

from convpipe.components.errors import InputError, require_known
from convpipe.components.ops.filters.kernels import BORDERS, KERNELS

OUTPUTS = ("valid", "same", "full")
STRIP_VALUES = 2**21
Margins = Sequence[tuple[int, int]]  # before and after, for the rows and for the columns


def pad(images: tf.Tensor, margins: Margins, border: str = "mirror", value: float = 0) -> tf.Tensor:
    """`mirror` is c b | a b c | b a, and `replicate` a a | a b c | c c. A margin may be wider than the image."""
    require_known("border", border, BORDERS)
    if border in ("zero", "constant"):
        return tf.pad(images, [(0, 0), *margins, (0, 0)], constant_values=value * (border == "constant"))
    for axis, (before, after) in enumerate(margins, start=1):
        side = images.shape[axis]
        places = np.pad(
            np.arange(side), (before, after), {"replicate": "edge", "mirror": "reflect"}.get(border, "wrap")
        )  # type: ignore[call-overload]
        first, last = (tf.gather(images, part, axis=axis) for part in (places[:before], places[before + side :]))
        images = tf.concat([part for part, size in ((first, before), (images, side), (last, after)) if size], axis)
    return images


def correlate(
    images: tf.Tensor,
    kernel: ArrayLike,
    stride: int = 1,
    output: str = "same",
    border: str = "mirror",
    value: float = 0,
) -> tf.Tensor:
    """The kernel is laid on the image as it stands, as a network's layer does. It is a matrix, or a kernel's name."""
    return _filtered(images, as_kernel(kernel), False, stride, output, border, value)


def convolve(
    images: tf.Tensor,
    kernel: ArrayLike,
    stride: int = 1,
    output: str = "same",
    border: str = "mirror",
    value: float = 0,
) -> tf.Tensor:
    """As `correlate`, with the kernel turned by 180 degrees first."""
    return _filtered(images, as_kernel(kernel)[::-1, ::-1], True, stride, output, border, value)


def correlate_separable(
    images: tf.Tensor, column: ArrayLike, row: ArrayLike, border: str = "mirror", value: float = 0
) -> tf.Tensor:
    """With their outer product, in two passes."""
    down, across = np.ravel(column), np.ravel(row)
    padded = pad(images, [_margin(len(one), "same", False) for one in (down, across)], border, value)
    return in_strips(padded, len(down), lambda strip: along(along(strip, down, 1), across, 2))


def along(images: tf.Tensor, weights: ArrayLike, axis: int) -> tf.Tensor:
    """The valid correlation along one axis, as a sum of shifted images: quicker than a convolution of few channels."""
    taps = np.asarray(weights, float).tolist()
    length, terms = images.shape[axis] - len(taps) + 1, []
    for weight in dict.fromkeys(filter(None, taps)) or [0.0]:
        alike = [images[(slice(None),) * axis + (slice(n, n + length),)] for n, tap in enumerate(taps) if tap == weight]
        terms.append(tf.add_n(alike) if weight == 1 else tf.add_n(alike) * weight)
    return tf.add_n(terms)


def in_strips(padded: tf.Tensor, rows: int, valid: Callable[[tf.Tensor], tf.Tensor], copies: int = 1) -> tf.Tensor:
    """A filter that reads so many rows, run on one strip of a large image after the other, to bound its memory."""
    step = max(4 * rows // copies, STRIP_VALUES // (copies * padded.shape[2] * padded.shape[3]), 1)
    starts = range(0, padded.shape[1] - rows + 1, step)
    return tf.concat([valid(padded[:, start : start + step + rows - 1]) for start in starts], axis=1)


def as_kernel(kernel: ArrayLike) -> np.ndarray:
    if isinstance(kernel, str):
        require_known("kernel", kernel, KERNELS)
        return KERNELS[kernel]
    matrix = np.atleast_2d(np.asarray(kernel, float))
    if matrix.ndim != 2 or not matrix.size:
        raise InputError(f"Expected a kernel of [rows, columns], but got {list(matrix.shape)}.")
    return matrix


def _margin(size: int, output: str, turned: bool) -> tuple[int, int]:
    """An even kernel's centre is its entry size / 2, as in SciPy's ndimage."""
    require_known("output", output, OUTPUTS)
    before = (size - turned) // 2
    return {"valid": (0, 0), "same": (before, size - 1 - before), "full": (size - 1, size - 1)}[output]


def _filtered(
    images: tf.Tensor, kernel: np.ndarray, turned: bool, stride: int, output: str, border: str, value: float
) -> tf.Tensor:
    padded = pad(images, [_margin(size, output, turned) for size in kernel.shape], border, value)
    if stride < 1 or any(np.less(padded.shape[1:3], kernel.shape)):
        raise InputError(
            f"A kernel of {kernel.shape} at stride {stride} has no valid place in {tuple(images.shape[1:3])}."
        )

    def valid(strip: tf.Tensor) -> tf.Tensor:
        height = strip.shape[1] - len(kernel) + 1
        return tf.add_n([along(strip[:, n : n + height], row, 2) for n, row in enumerate(kernel)])

    return in_strips(padded, len(kernel), valid)[:, ::stride, ::stride]
