"""Which boxes of a view are learnt, and which of some fixed boxes learn them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from convpipe.components.ops.boxes import area, intersection, iou
from convpipe.components.transforms.base import View

LEAST_VISIBLE = 0.6  # a smaller part of an object is neither a target nor background


class VisibleBoxes(NamedTuple):
    boxes: np.ndarray
    classes: np.ndarray
    ignored: np.ndarray  # boxes

    @classmethod
    def of(cls, view: View) -> "VisibleBoxes":
        shown = (view.boxes[:, 2:] - view.boxes[:, :2]).min(axis=1) >= 1
        wanted = shown & (view.tags >= 0) & (view.visible >= LEAST_VISIBLE)
        boxes = view.boxes.astype(np.float32)
        return cls(boxes[wanted], view.tags[wanted].astype(np.int32), boxes[shown & ~wanted])


class Matches(NamedTuple):
    """Each field has one value for each prior."""

    box: np.ndarray  # the number of the one that it overlaps most
    is_object: np.ndarray
    is_background: np.ndarray


def match(priors: np.ndarray, boxes: np.ndarray, ignored: np.ndarray, least: float, most: float) -> Matches:
    """An object has an IoU of at least `least`, or is a box's best prior. Background has one below `most`."""
    best, owner, chosen = np.zeros(len(priors)), np.zeros(len(priors), int), []
    for number, box in enumerate(boxes):
        near = np.flatnonzero(
            (priors[:, 0] < box[2]) & (priors[:, 2] > box[0]) & (priors[:, 1] < box[3]) & (priors[:, 3] > box[1])
        )
        overlap = iou(priors[near], box)
        better = overlap > best[near]
        best[near[better]], owner[near[better]] = overlap[better], number
        chosen += [(near[overlap.argmax()], number)] if len(near) else []
    for prior, number in chosen:
        best[prior], owner[prior] = 1, number
    is_background = best < most
    for box in ignored:
        is_background &= intersection(priors, box) < 0.5 * area(priors)
    return Matches(owner, best >= least, is_background)


def padded(arrays: Sequence[np.ndarray], length: int | None = None) -> np.ndarray:
    """With -1, to that length or else to the longest."""
    batch = np.full((len(arrays), length or max(map(len, arrays)), *arrays[0].shape[1:]), -1, arrays[0].dtype)
    for row, array in zip(batch, arrays, strict=True):
        row[: len(array)] = array[: len(row)]
    return batch
