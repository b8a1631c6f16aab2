"""Signals and volumes as NumPy files, channels last."""

import io
import math
from typing import IO

import numpy as np
from PIL import Image

from convpipe.components.errors import Unreadable

MAGIC = b"\x93NUMPY"
MAX_VALUES = 2**27


def read_header(stream: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype]:
    """The shape, whether it is in Fortran's order, and the type."""
    try:
        version = np.lib.format.read_magic(stream)
        read = np.lib.format.read_array_header_1_0 if version == (1, 0) else np.lib.format.read_array_header_2_0
        shape, fortran, dtype = read(stream)
    except (ValueError, SyntaxError) as error:
        raise Unreadable("it is not a NumPy .npy file") from error
    if dtype.hasobject:
        raise Unreadable("it holds pickled Python objects, which are never loaded; save plain numbers or text")
    return shape, fortran, dtype


def decode(data: bytes) -> np.ndarray:
    shape, fortran, dtype = read_header(stream := io.BytesIO(data))
    if math.prod(shape) > MAX_VALUES:
        raise Unreadable(f"it has more than {MAX_VALUES:,} values")
    try:
        values = np.frombuffer(data, dtype, math.prod(shape), stream.tell())
    except ValueError as error:
        raise Unreadable("the file is cut short") from error
    return as_floats(values.reshape(shape, order="F" if fortran else "C"))


def as_floats(values: np.ndarray) -> np.ndarray:
    if values.dtype.kind not in "biuf" or not values.size:
        raise Unreadable("it does not hold real numbers")
    with np.errstate(over="ignore"):
        values = values.astype(np.float32)
    if not np.isfinite(values).all():
        raise Unreadable("it has missing or infinite values")
    return values


def encode(values: np.ndarray) -> bytes:
    """A .npy file: of uint8 where that loses nothing, as with most volumes, and else of float32."""
    with np.errstate(invalid="ignore", over="ignore"):
        small = values.astype(np.uint8)
        np.save(
            stream := io.BytesIO(), np.ascontiguousarray(small if (small == values).all() else values.astype("<f4"))
        )
    return stream.getvalue()


def with_channels(values: np.ndarray) -> np.ndarray:
    """One or two axes are a signal, three or four a volume."""
    if not 1 <= values.ndim <= 4:
        raise Unreadable(f"it has {values.ndim} axes, and is neither a signal nor a volume")
    return values[..., None] if values.ndim % 2 else values


def resample(values: np.ndarray, size: tuple[int, ...]) -> np.ndarray:
    """Linearly, with antialiasing, as the export does."""
    for axis, side in enumerate(size):
        if values.shape[axis] != side:
            moved = np.moveaxis(values, axis, -1)
            rows = Image.fromarray(np.ascontiguousarray(moved.reshape(-1, moved.shape[-1]), np.float32))
            resized = np.asarray(rows.resize((side, rows.height), Image.Resampling.BILINEAR))
            values = np.moveaxis(resized.reshape(*moved.shape[:-1], side), -1, axis)
    return values
