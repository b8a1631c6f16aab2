"""What the rows of an array are, and what its labels say."""

import math
from collections import Counter
from collections.abc import Iterator

import numpy as np
from PIL import Image

from components.data.examples import Example, Finding
from components.data.source import class_name
from components.errors import Unreadable
from components.ops.arrays import MAX_VALUES
from components.progress import counted

AXES = {"signal": (1, 2), "image": (2, 3), "volume": (3, 4)}  # of one example, without and with channels
FEW_CHANNELS = 4


def kind_of_rows(shape: tuple[int, ...], dtype: np.dtype, stated: str | None) -> str:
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


def as_image(rows: np.ndarray) -> Iterator[Image.Image]:
    """Values from 0 to 255, or from 0 to 1."""
    if not 0 <= rows.min() <= rows.max() <= 255:
        raise Unreadable("as images, its values must lie in 0..255 or 0..1. Scale them, or set data.kind=signal")
    scale = 255.0 if rows.max() <= 1 else 1.0
    pixels = (np.round(row * scale).astype(np.uint8) for row in rows)
    return (Image.fromarray(one[..., 0] if one.shape[2:] == (1,) else one) for one in pixels)


def label_names(labels: np.ndarray) -> list[str | None]:
    """From numbers, texts, a column of either, or one-hot rows."""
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


def of_one_kind(examples: list[Example]) -> tuple[list[Example], list[Finding]]:
    """Those with the commonest number of axes and channels."""

    def form(example: Example) -> str:
        shape = example.record.shape
        return f"a {example.record.kind} of {counted(shape[-1], 'channel')}" if shape else "an image"

    usual = next(iter(Counter(map(form, examples)).most_common(1)), [""])[0]
    odd = [Finding.unreadable(one.name, f"it is {form(one)}, not {usual}") for one in examples if form(one) != usual]
    return [example for example in examples if form(example) == usual], odd
