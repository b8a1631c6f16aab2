"""What the rows of an array are, and what its labels say."""

import math
from collections.abc import Iterator

import numpy as np
from PIL import Image

from convpipe.components.data.source import class_name
from convpipe.components.errors import Unreadable
from convpipe.components.ops.arrays import MAX_VALUES

AXES = {"signal": (1, 2), "image": (2, 3), "volume": (3, 4)}  # of one example, without and with channels
FEW_CHANNELS = 4
OVERSHOOT = 0.25  # of the range: resizing in floats leaves some


def modality_of_rows(shape: tuple[int, ...], dtype: np.dtype, stated: str | None) -> str:
    one = shape[1:]
    if dtype.kind not in "biuf" or not 1 <= len(one) <= 4 or not math.prod(shape) > 0:
        raise Unreadable(f"it is {dtype} {list(shape)}, and not numbers with one example a row")
    if math.prod(one) > MAX_VALUES:
        raise Unreadable(f"one example has more than {MAX_VALUES:,} values")
    if stated and (len(one) not in AXES[stated] or (stated == "image" and one[2:] not in ((), (1,), (3,), (4,)))):
        raise Unreadable(f"an example of shape {list(one)} is no {stated} with its channels last. Check data.kind")
    if stated or len(one) == 1:
        return stated or "signal"
    if len(one) == 2 and min(one) >= 8 and (dtype == np.uint8 or one[0] == one[1]):
        return "image"
    if one[0] < one[-1] and (len(one) == 2 or one[0] <= FEW_CHANNELS):
        raise Unreadable(
            f"an example has the shape {list(one)}, which looks as if the channels came first. Move them to the end, "
            "or set data.kind to signal, image or volume to take it as it is"
        )
    return "signal" if len(one) == 2 else "image" if one[2:] in ((1,), (3,), (4,)) else "volume"


def white_of(rows: np.ndarray) -> int:
    """Whether images run to 1 or to 255."""
    return 1 if rows.max() <= 1 + OVERSHOOT else 255


def as_images(rows: np.ndarray, white: int) -> Iterator[Image.Image]:
    slack = OVERSHOOT * white if rows.dtype.kind == "f" else 0
    if not -slack <= rows.min() <= rows.max() <= white + slack:
        raise Unreadable("as images, its values must all lie in 0..255 or in 0..1. Scale them, or set data.kind=signal")
    pixels = (np.round(row * (255 / white)).clip(0, 255).astype(np.uint8) for row in rows)
    return (Image.fromarray(one[..., 0] if one.shape[2:] == (1,) else one) for one in pixels)


def label_names(labels: np.ndarray) -> list[str | None]:
    """The class of each row, from numbers, texts, a column of either, or one-hot rows."""
    if labels.ndim == 2 and labels.shape[1] > 1:
        if labels.dtype.kind not in "biuf" or not (np.isin(labels, (0, 1)).all() and (labels.sum(axis=1) == 1).all()):
            raise Unreadable("its rows are not one-hot, and an example can have one class only")
        labels = labels.argmax(axis=1)
    if not labels.ndim or labels.size != len(labels):
        raise Unreadable(f"labels cannot have the shape {list(labels.shape)}")
    if labels.dtype.kind == "f" and (labels[np.isfinite(labels)] % 1).any():
        raise Unreadable("it holds fractions, and classes are whole numbers or texts")
    return [
        label_name(one.decode(errors="replace") if isinstance(one, bytes) else one) for one in labels.ravel().tolist()
    ]


def label_name(label: object) -> str | None:
    """The class 1.0 is the class 1."""
    if isinstance(label, float):
        return None if not math.isfinite(label) else str(int(label)) if label.is_integer() else str(label)
    return class_name(str(label)) or None
