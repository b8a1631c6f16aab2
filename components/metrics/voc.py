"""Average precision as the Pascal VOC kit computes it."""

from dataclasses import replace

import numpy as np

from convpipe.components.metrics.boxsets import BoxSet, best_of_each, overlapping
from convpipe.components.ops.boxes import area


def voc_ap(
    truth: BoxSet, detections: BoxSet, iou: float = 0.5, eleven_point: bool = False, inclusive: bool = True
) -> dict[int, float]:
    """The AP of each class that has true boxes. With `inclusive`, a box from 3 to 5 is three pixels wide."""
    truth, detections = _widened(truth, inclusive), _widened(detections.best_first(), inclusive)
    # Each detection has one candidate, its best overlap, even if that is taken already.
    best = best_of_each(*overlapping(detections, truth, iou), len(detections))
    first = np.zeros(len(detections), bool)
    first[np.unique(best, return_index=True)[1]] = True
    right, counts = first & (best >= 0), np.append(~truth.optional, True)[best]

    by_class = {}
    for number, total in zip(*np.unique(truth.classes[~truth.optional], return_counts=True), strict=True):
        found = np.cumsum(right[counts & (detections.classes == number)])
        envelope = np.maximum.accumulate((found / np.arange(1, len(found) + 1))[::-1])[::-1]
        if eleven_point:
            ap = np.append(envelope, 0)[np.searchsorted(10 * found, np.arange(11) * total)].mean()
        else:
            ap = (np.diff(found, prepend=0) * envelope).sum() / total
        by_class[int(number)] = float(ap)
    return by_class


def _widened(boxes: BoxSet, inclusive: bool) -> BoxSet:
    corners = boxes.corners + np.array([0, 0, 1, 1]) * inclusive
    return replace(boxes, corners=corners, extents=area(corners))
