"""The slots of a YOLO detector, one for each anchor in each cell at each scale, and which may predict a box."""

from collections.abc import Sequence

import numpy as np

from convpipe.components.ops.boxes import convert_boxes, iou

NEIGHBOURS = np.array([(x, y) for y in (-1, 0, 1) for x in (-1, 0, 1)])
MOST_RATIO = 4  # between the sides of a box and of an anchor that may predict it


class Grid:
    def __init__(self, height: int, width: int, strides: Sequence[int], anchors: np.ndarray) -> None:
        """The anchors, smallest first, are shared out among the strides. Slots run by scale, row, column, anchor."""
        self.strides = np.array(strides)
        self.per_cell = len(anchors) // len(strides)
        self.cells = np.array([(width // stride, height // stride) for stride in strides])
        centres, sizes = [], []
        for stride, (across, down), own in zip(strides, self.cells, np.split(anchors, len(strides)), strict=True):
            y, x, anchor = np.indices((down, across, self.per_cell)).reshape(3, -1)
            centres.append((np.stack([x, y], axis=1) + 0.5) * stride)
            sizes.append(own[anchor])
        self.starts = np.cumsum([0, *map(len, centres[:-1])])
        self.centres, self.sizes = np.concatenate(centres), np.concatenate(sizes)
        self._centres_by_axis = np.ascontiguousarray(self.centres.T, np.float32)
        self.priors = convert_boxes(np.hstack([self.centres, self.sizes]), "cxcywh", "xyxy")

    def candidates(self, boxes: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For [N, 4] boxes: the [N, K] slots around each centre, which are eligible, and the one that is reserved.

        No slot is reserved twice, so each of several objects in one cell is learnt by some slot.
        """
        centres, sizes = np.split(convert_boxes(boxes, "xyxy", "cxcywh"), 2, axis=1)
        cells = (centres[:, None] // self.strides[:, None]).astype(int)[:, :, None] + NEIGHBOURS  # box, scale, near, xy
        exists = ((cells >= 0) & (cells < self.cells[:, None])).all(axis=-1)
        first = self.starts[:, None] + (cells[..., 1] * self.cells[:, :1] + cells[..., 0]) * self.per_cell
        count = len(self.strides) * len(NEIGHBOURS) * self.per_cell
        slots = (np.where(exists, first, 0)[..., None] + np.arange(self.per_cell)).reshape(-1, count)
        exists = exists.repeat(self.per_cell, axis=-1).reshape(-1, count)

        offsets = np.abs(self.centres[slots] - centres[:, None]) / sizes[:, None]
        similar = np.abs(np.log(self.sizes[slots] / sizes[:, None])).max(axis=-1) < np.log(MOST_RATIO)
        fit = np.where(exists, iou(self.priors[slots], boxes[:, None]) - 1e-3 * offsets.sum(axis=-1), -np.inf)
        reserved, taken = np.zeros(slots.shape, bool), np.zeros(len(self.priors), bool)
        for box in np.argsort(sizes.prod(axis=1), kind="stable"):  # small boxes have the fewest good slots
            place = np.argmax(np.where(taken[slots[box]], -np.inf, fit[box]))
            reserved[box, place] = taken[slots[box, place]] = True
        eligible = exists & similar & (offsets.max(axis=-1) < 0.5) & ~taken[slots]
        return slots, eligible | reserved, reserved

    def inside(self, boxes: np.ndarray) -> np.ndarray:
        """For each slot, whether its centre is in any of the boxes."""
        xs, ys = self._centres_by_axis
        covered = np.zeros(len(xs), bool)
        for x0, y0, x1, y1 in boxes:
            covered |= (xs >= x0) & (xs <= x1) & (ys >= y0) & (ys <= y1)
        return covered
