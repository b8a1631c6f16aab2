"""COCO's twelve figures, equal to those of pycocotools."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from convpipe.components.metrics.boxsets import BoxSet, overlapping

THRESHOLDS = np.linspace(0.5, 0.95, 10)
RECALLS = np.linspace(0, 1, 101)
SIZES = {"all": (0, 1e10), "small": (0, 32**2), "medium": (32**2, 96**2), "large": (96**2, 1e10)}
MOST = 100  # detections of one class in one image
UNDEFINED = -1.0  # where there is no true box to judge by


@dataclass(frozen=True)
class Matches:
    """What became of each detection at each IoU threshold, among the objects of one size."""

    detections: BoxSet  # by class, then best first
    ranks: np.ndarray  # within its image and class
    right: np.ndarray  # [thresholds, detections]
    wrong: np.ndarray  # a detection that is neither is ignored
    taken: np.ndarray  # where it is right at the first threshold, the number of its box in `truth`
    truth: BoxSet  # those that have to be found

    @cached_property
    def classes(self) -> np.ndarray:
        """The classes that have true boxes. The others enter no mean."""
        return np.unique(self.truth.classes)

    def precision(self, image_weights: np.ndarray | None = None) -> np.ndarray:
        """[classes, thresholds, recalls], interpolated. With weights, each image counts that many times."""
        weights, true_weights = (
            np.ones(len(boxes)) if image_weights is None else image_weights[boxes.images]
            for boxes in (self.detections, self.truth)
        )
        counts = np.bincount(self.truth.classes, true_weights)
        curves = np.zeros((len(self.classes), len(THRESHOLDS), len(RECALLS)))
        for row, number in enumerate(self.classes):
            if not counts[number]:
                curves[row] = np.nan
                continue
            part = slice(*np.searchsorted(self.detections.classes, [number, number + 1]))
            right, wrong = (np.cumsum(flags[:, part] * weights[part], axis=1) for flags in (self.right, self.wrong))
            precision = np.pad(right / np.maximum(right + wrong, 1), ((0, 0), (0, 1)))  # 0 past the last recall
            envelope = np.maximum.accumulate(precision[:, ::-1], axis=1)[:, ::-1]
            for column, recall in enumerate(right / counts[number]):
                curves[row, column] = envelope[column, np.searchsorted(recall, RECALLS)]
        return curves

    def recall(self, most: int) -> np.ndarray:
        """Each class's mean recall over the IoU thresholds, from the best `most` detections of each image."""
        counts = np.bincount(self.truth.classes)
        found = np.bincount(self.detections.classes, self.right.mean(axis=0) * (self.ranks < most), len(counts))
        return np.asarray(found[self.classes] / counts[self.classes])


def coco_metrics(truth: BoxSet, detections: BoxSet, most: int = MOST) -> dict[str, float]:
    """A figure for a size that no true box has is -1."""
    by_size = match(truth, detections, most, tuple(SIZES))
    curves = {size: matches.precision() for size, matches in by_size.items()}
    figures = {"ap": curves["all"], "ap50": curves["all"][:, 0], "ap75": curves["all"][:, 5]}
    figures |= {f"ap_{size}": curves[size] for size in list(SIZES)[1:]}
    figures |= {f"ar{count}": by_size["all"].recall(count) for count in (1, 10, 100)}
    figures |= {f"ar_{size}": by_size[size].recall(most) for size in list(SIZES)[1:]}
    return {name: float(values.mean()) if values.size else UNDEFINED for name, values in figures.items()}


def match(truth: BoxSet, detections: BoxSet, most: int = MOST, sizes: tuple[str, ...] = ("all",)) -> dict[str, Matches]:
    detections = detections[np.lexsort((detections.images, -detections.scores, detections.classes))]
    ranks = _ranks(detections.groups)
    detections, ranks = detections[ranks < most], ranks[ranks < most]
    i, j, overlap = overlapping(detections, truth, THRESHOLDS[0])
    by_size = {}
    for size in sizes:
        low, high = SIZES[size]
        needed = ~truth.optional & (truth.areas >= low) & (truth.areas <= high)
        # A detection prefers a box that is needed, then the most overlap, then the later box.
        order = np.lexsort((j, overlap, needed[j], i, ranks[i]))
        taken = _take_greedily(i[order], j[order], overlap[order], ranks, truth.crowd)
        right = np.append(needed, False)[taken]
        wrong = (taken < 0) & (detections.areas >= low) & (detections.areas <= high)
        by_size[size] = Matches(
            detections, ranks, right, wrong, np.append(np.cumsum(needed) - 1, -1)[taken[0]], truth[needed]
        )
    return by_size


def _ranks(groups: np.ndarray) -> np.ndarray:
    """How many earlier items share each item's group."""
    order = np.argsort(groups, kind="stable")
    ranks = np.empty(len(groups), int)
    ranks[order] = np.arange(len(groups)) - np.searchsorted(groups[order], groups[order])
    return ranks


def _take_greedily(
    i: np.ndarray, j: np.ndarray, overlap: np.ndarray, ranks: np.ndarray, crowd: np.ndarray
) -> np.ndarray:
    """[thresholds, detections]: the true box that each takes, or -1. Pairs come by rank and detection, best last.

    Detections of one rank are in different images or classes and cannot compete, so they all choose at once.
    """
    taken = np.full((len(THRESHOLDS), len(ranks)), -1, np.int32)
    free = np.ones((len(THRESHOLDS), len(crowd)), bool)
    for part in np.split(np.arange(len(i)), np.flatnonzero(np.diff(ranks[i])) + 1) if len(i) else ():
        open_to = free[:, j[part]] & (overlap[part] >= THRESHOLDS[:, None])
        starts = np.flatnonzero(np.diff(i[part], prepend=-1))
        choices = np.maximum.reduceat(np.where(open_to, part, -1), starts, axis=1)
        rows, pair = np.nonzero(choices >= 0)[0], choices[choices >= 0]
        taken[rows, i[pair]] = j[pair]
        free[rows, j[pair]] = crowd[j[pair]]
    return taken
