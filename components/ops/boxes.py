"""Boxes are [..., 4] arrays of x0, y0, x1, y1, in continuous pixels. Leading axes broadcast, and may be empty.

Functions with `xp` take NumPy or, for gradients, `keras.ops`.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from convpipe.components.errors import InputError, require_known

FORMS = ("xyxy", "xywh", "cxcywh")
TINY = 1e-9


def convert_boxes(boxes: ArrayLike, source: str, target: str) -> np.ndarray:
    """Between corners (xyxy), top left and size (xywh), and centre and size (cxcywh)."""
    for form in (source, target):
        require_known("box form", form, FORMS)
    first, second = np.split(_as_boxes(boxes), 2, axis=-1)
    if source == target:
        return np.concatenate([first, second], axis=-1)
    size = second - first if source == "xyxy" else second
    start = first - size / 2 if source == "cxcywh" else first
    parts = {"xyxy": (start, start + size), "xywh": (start, size), "cxcywh": (start + size / 2, size)}
    return np.concatenate(parts[target], axis=-1)


def area(boxes: Any) -> Any:
    return (boxes[..., 2] - boxes[..., 0]) * (boxes[..., 3] - boxes[..., 1])


def intersection(a: Any, b: Any, xp: Any = np) -> Any:
    # An axis at a time: every runtime is slow to broadcast over a last axis of two.
    across, down = (xp.minimum(a[..., n + 2], b[..., n + 2]) - xp.maximum(a[..., n], b[..., n]) for n in (0, 1))
    return xp.maximum(across, 0.0) * xp.maximum(down, 0.0)


def iou(a: Any, b: Any, xp: Any = np) -> Any:
    shared = intersection(a, b, xp)
    return shared / xp.maximum(area(a) + area(b) - shared, TINY)


def giou(a: Any, b: Any, xp: Any = np) -> Any:
    """IoU less the share of the enclosing box that neither covers (Rezatofighi et al., 2019)."""
    sides = _enclosing_sides(a, b, xp)
    enclosing = xp.maximum(sides[..., 0] * sides[..., 1], TINY)
    return iou(a, b, xp) - 1 + (area(a) + area(b) - intersection(a, b, xp)) / enclosing


def ciou(a: Any, b: Any, xp: Any = np) -> Any:
    """IoU less penalties for the distance of the centres and the difference in shape (Zheng et al., 2020)."""
    overlap = iou(a, b, xp)
    apart = (a[..., :2] + a[..., 2:] - b[..., :2] - b[..., 2:]) / 2
    distance = xp.sum(apart**2, axis=-1) / xp.maximum(xp.sum(_enclosing_sides(a, b, xp) ** 2, axis=-1), TINY)
    shape = (2 / math.pi * (_angle(a, xp) - _angle(b, xp))) ** 2
    return overlap - distance - shape**2 / xp.maximum(1 - overlap + shape, 1e-6)


def box_iou(a: ArrayLike, b: ArrayLike, kind: str = "iou") -> np.ndarray:
    """The [N, M] overlaps of N boxes with M boxes. `kind` is iou, giou or ciou."""
    kinds = {"iou": iou, "giou": giou, "ciou": ciou}
    require_known("overlap", kind, kinds)
    return np.asarray(kinds[kind](_as_boxes(a).reshape(-1, 1, 4), _as_boxes(b).reshape(1, -1, 4)))


def non_max_suppression(
    boxes: ArrayLike,
    scores: ArrayLike,
    classes: ArrayLike | None = None,
    threshold: float = 0.5,
    most: int | None = None,
) -> np.ndarray:
    """The numbers of the boxes to keep, best first. A box goes if its IoU with a kept one of its class is higher."""
    corners, kept = _as_boxes(boxes), list[int]()
    groups = np.zeros(len(corners)) if classes is None else np.asarray(classes)
    left = np.argsort(-np.asarray(scores, float), kind="stable")
    while len(left) and len(kept) != most:
        best, left = left[0], left[1:]
        kept.append(best)
        left = left[(groups[left] != groups[best]) | (iou(corners[left], corners[best]) <= threshold)]
    return np.array(kept, int)


def _as_boxes(boxes: ArrayLike) -> np.ndarray:
    array = np.asarray(boxes, float)
    if array.shape == (0,):
        return array.reshape(0, 4)
    if array.shape[-1:] != (4,):
        raise InputError(f"Expected boxes of shape [..., 4], but got {list(array.shape)}.")
    return array


def _enclosing_sides(a: Any, b: Any, xp: Any) -> Any:
    return xp.maximum(a[..., 2:], b[..., 2:]) - xp.minimum(a[..., :2], b[..., :2])


def _angle(boxes: Any, xp: Any) -> Any:
    return xp.arctan2(boxes[..., 2] - boxes[..., 0], boxes[..., 3] - boxes[..., 1])
