"""The boxes of many images as flat arrays, which is how the detection metrics take them."""

from dataclasses import dataclass, fields

import numpy as np
from numpy.typing import ArrayLike

from convpipe.components.ops.boxes import area, convert_boxes, intersection


@dataclass(frozen=True)
class BoxSet:
    """Truths or detections; make one with `of`."""

    images: np.ndarray  # numbers from 0
    classes: np.ndarray  # numbers from 0
    corners: np.ndarray
    scores: np.ndarray
    extents: np.ndarray  # width x height as given; from the corners it could round across a threshold
    areas: np.ndarray  # what makes an object small or large; COCO states that of its mask
    crowd: np.ndarray  # a region of many objects: detections inside are neither right nor wrong
    difficult: np.ndarray  # an object that need not be found

    @classmethod
    def of(
        cls,
        images: ArrayLike,
        classes: ArrayLike,
        boxes: ArrayLike,
        scores: ArrayLike = 1.0,
        form: str = "xyxy",
        areas: ArrayLike = np.nan,
        crowd: ArrayLike = False,
        difficult: ArrayLike = False,
    ) -> "BoxSet":
        corners = convert_boxes(boxes, form, "xyxy")
        extents = area(corners) if form == "xyxy" else convert_boxes(boxes, form, form)[:, 2:].prod(axis=1)

        def column(values: ArrayLike, dtype: type) -> np.ndarray:
            return np.broadcast_to(np.asarray(values, dtype), len(corners))

        stated = column(areas, float)
        numbers = column(images, int), column(classes, int)
        flags = column(crowd, bool), column(difficult, bool)
        return cls(
            *numbers, corners, column(scores, float), extents, np.where(np.isnan(stated), extents, stated), *flags
        )

    def __len__(self) -> int:
        return len(self.corners)

    def __getitem__(self, chosen: np.ndarray) -> "BoxSet":
        return BoxSet(*(getattr(self, field.name)[chosen] for field in fields(self)))

    @property
    def optional(self) -> np.ndarray:
        return np.asarray(self.crowd | self.difficult)

    @property
    def groups(self) -> np.ndarray:
        """One number for each pair of image and class."""
        return np.asarray(self.images.astype(np.int64) << 24 | self.classes)

    def best_first(self) -> "BoxSet":
        return self[np.argsort(-self.scores, kind="stable")]


def pairs(first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """All (i, j) with first[i] == second[j], in order of i, then j."""
    order = np.argsort(second, kind="stable")
    starts, stops = (np.searchsorted(second[order], first, side) for side in ("left", "right"))
    counts = stops - starts
    i = np.repeat(np.arange(len(first)), counts)
    return i, order[np.arange(len(i)) + np.repeat(starts - (np.cumsum(counts) - counts), counts)]


def overlapping(
    detections: BoxSet, truth: BoxSet, least: float, by: str = "groups"
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The pairs of one group (or image) that overlap by `least`: detection, truth, IoU. Ordered as in `pairs`.

    With a crowd, the overlap is the share of the detection that lies inside.
    """
    mine, theirs = getattr(detections, by), getattr(truth, by)
    densest = np.unique(theirs, return_counts=True)[1].max(initial=1)
    step = max(2**21 // densest, 1)  # bounds the memory
    parts = []
    for start in range(0, max(len(detections), 1), step):
        i, j = pairs(mine[start : start + step], theirs)
        i += start
        shared = intersection(detections.corners[i], truth.corners[j])
        union = np.where(truth.crowd[j], detections.extents[i], detections.extents[i] + truth.extents[j] - shared)
        overlap = np.divide(shared, union, out=np.zeros(len(i)), where=shared > 0)
        parts.append([column[overlap >= least] for column in (i, j, overlap)])
    i, j, overlap = map(np.concatenate, zip(*parts, strict=True))
    return i, j, overlap


def best_of_each(i: np.ndarray, j: np.ndarray, overlap: np.ndarray, count: int) -> np.ndarray:
    """For each of `count` values of i, the j with the most overlap (the first of equals), or -1."""
    order = np.lexsort((j, -overlap, i))
    _, first = np.unique(i[order], return_index=True)
    best = np.full(count, -1)
    best[i[order[first]]] = j[order[first]]
    return best
