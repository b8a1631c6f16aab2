"""What is known of points from their names."""

import re
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from convpipe.components.data.examples import Example, image_sizes

# iBUG's 68 points of a face, counted from 1. In each run, the first mirrors the last, and so on inwards.
FACE = [str(number) for number in range(1, 69)]
MIRRORED_RUNS = (
    *(range(1, 18), range(18, 28), range(32, 37), (37, 38, 39, 40, 43, 44, 45, 46), (41, 42, 47, 48)),
    *(range(49, 56), range(56, 61), range(61, 66), range(66, 69)),
)
OUTER_EYE_CORNERS = ("37", "46")
OTHER_SIDE = {"left": "right", "Left": "Right", "LEFT": "RIGHT", "l": "r", "L": "R"}
OTHER_SIDE |= {right: left for left, right in OTHER_SIDE.items()}
SIDE = re.compile(r"(?<![A-Za-z])(left|right|LEFT|RIGHT|[lrLR](?![a-z]))|Left|Right|(left|right)$")
MAY_BE_A_SIDE = re.compile(r"left|right|^[lr]|[lr]$|\d+|(?<=[\W_])[ab]$")


def places_of(example: Example, names: Sequence[str]) -> np.ndarray:
    """[K, 2], NaN where a point is not labelled."""
    known = dict(example.labels.points)
    return np.array([known.get(name) or (np.nan, np.nan) for name in names], float).reshape(-1, 2)


@lru_cache(8)
def partners(names: tuple[str, ...]) -> np.ndarray | None:
    """What each point becomes in a mirror, if that is known. Beside left and right ones, others are on the axis."""
    if sorted(names) == sorted(FACE):
        others = {str(one): str(other) for run in MIRRORED_RUNS for one, other in zip(run, run[::-1], strict=True)}
    else:
        others = {name: SIDE.sub(lambda side: OTHER_SIDE[side[0]], name) for name in names}
        alone = [MAY_BE_A_SIDE.sub("", name.lower()) for name, other in others.items() if name == other]
        if len(set(alone)) < len(alone):  # such as mouth_1 and mouth_2, which may be a pair
            return None
    mirrored = tuple(others.get(name, name) for name in names)
    return (
        np.array([names.index(name) for name in mirrored])
        if mirrored != names and set(mirrored) == set(names)
        else None
    )


def partners_of(example: Example, classes: Sequence[str]) -> np.ndarray | None:
    """As the data states them, or else as the names say."""
    names = [point.name for point in example.labels.points]
    others = {name: names[place] for name, place in zip(names, example.labels.flip, strict=False)}
    if others and {others.get(name) for name in classes} == set(classes):
        return np.array([classes.index(others[name]) for name in classes])
    return partners(tuple(classes))


def is_face(shapes: np.ndarray) -> bool:
    """Whether [N, 68, 2] points are laid out as `FACE` is: mirrored and swapped, the mean shape is itself again."""
    lengths = np.linalg.norm(shapes[:, :, None] - shapes[:, None], axis=-1)
    usual, swap = np.ma.masked_invalid(lengths).mean(axis=0), partners(tuple(FACE))
    return bool(np.abs(usual - usual[swap][:, swap]).mean() < 0.15 * usual.mean())


def size_of(example: Example) -> float:
    """What errors are divided by: the distance of a face's outer eye corners, or else the diagonal of its box."""
    known = {name: place for name, place in example.labels.points if place}
    if len(example.labels.points) == len(FACE) and known.keys() >= set(OUTER_EYE_CORNERS):
        extent = np.ptp([known[name] for name in OUTER_EYE_CORNERS], axis=0)
    elif example.labels.boxes:
        extent = np.subtract(*np.reshape(example.labels.boxes[0].corners, (2, 2)))
    else:
        extent = np.ptp(list(known.values()) or [(0, 0)], axis=0)
    return float(np.hypot(*extent) or np.hypot(example.record.width, example.record.height))


def mean_shape(examples: Sequence[Example], classes: list[str]) -> np.ndarray:
    """[points, 2], as shares of the image."""
    places = np.stack([places_of(example, classes) for example in examples])
    return np.asarray(np.nanmean(places / image_sizes(examples)[:, None, ::-1], axis=0))
