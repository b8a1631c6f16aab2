"""Bringing labels into the pixels of the upright image, when the annotation states another size than it has."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from convpipe.components.data.examples import FRACTIONS, Example, Finding

ENOUGH_BOXES = 20  # so many would not all stay inside the smaller frame by chance
SLACK = 1.02
SLOPPY_SHARE = 0.05  # of the boxes may stick out of their true frame
# EXIF orientations that swap the sides: after swapping x and y, are they mirrored (across, down)?
MIRRORED = {5: (False, False), 6: (True, False), 7: (True, True), 8: (False, True)}


def in_upright_pixels(examples: Sequence[Example]) -> tuple[list[Example], list[Finding]]:
    """Either the image was resized or turned after labelling, or the stated size is just wrong.

    How far the boxes reach tells which, and images with the same two sizes are judged together.
    """
    doubtful = defaultdict(list)
    placed, findings = [], []
    for example in examples:
        frame, size = example.labels.frame, (example.record.width, example.record.height)
        if frame in (None, size) or not _reach(example):
            placed.append(in_own_pixels(example, size))
        elif frame == FRACTIONS:
            placed.append(in_own_pixels(example, FRACTIONS))
        else:
            doubtful[frame, size].append(example)
    for (frame, size), group in doubtful.items():
        true_frame = _true_frame(group, frame, size)
        stated = "Its annotation states a size of {:g}x{:g}, but it is {}x{}".format(*frame, *size)
        for example in group:
            if true_frame is None:
                outcome = "it is left out, as the boxes could refer to either"
            elif true_frame == size:
                outcome = "the boxes fit the image, and are taken as they are"
            else:
                outcome = f"the boxes are {'turned upright' if _is_sideways(example, frame) else 'scaled'} with it"
            findings.append(
                Finding("bad_box", example.name, f"{stated}; {outcome}. Correct the stated size.", lost=not true_frame)
            )
            placed += [in_own_pixels(example, true_frame)] if true_frame else []
    return placed, findings


def _true_frame(group: list[Example], frame: tuple[float, float], size: tuple[int, int]) -> tuple[float, float] | None:
    corners = np.array([corners for example in group for corners in _reach(example)])
    fits_frame, fits_size = (
        (corners > SLACK * np.tile(sides, 2)).any(axis=1).mean() <= SLOPPY_SHARE for sides in (frame, size)
    )
    if fits_frame != fits_size:
        return frame if fits_frame else size
    if all(_is_sideways(example, frame) for example in group):
        return frame
    if np.allclose(frame, size, rtol=SLACK - 1):
        return size
    if fits_frame and len(corners) >= ENOUGH_BOXES and frame != size[::-1]:
        return min(frame, size, key=lambda sides: sides[0] * sides[1])
    return None


def _is_sideways(example: Example, frame: tuple[float, float]) -> bool:
    """The frame is that of the stored pixels, before their EXIF rotation."""
    record = example.record
    return record.orientation in MIRRORED and frame == (record.height, record.width) != (record.width, record.height)


def _reach(example: Example) -> list[tuple[float, ...]]:
    """Its boxes, or else its points as boxes."""
    labels = example.labels
    return [box.corners for box in labels.boxes] or [point.place * 2 for point in labels.points if point.place]


def in_own_pixels(example: Example, frame: tuple[float, float]) -> Example:
    """The example, whose positions refer to an image of that width and height."""
    size, boxes, points = (example.record.width, example.record.height), example.labels.boxes, example.labels.points

    def move(places: Any) -> Any:
        shares = np.array(places) / frame
        if _is_sideways(example, frame):
            shares = np.where(MIRRORED[example.record.orientation], 1 - shares[::-1, ::-1], shares[:, ::-1])
        return tuple((shares * size).ravel().round(2).tolist())

    if frame != size:
        boxes = tuple(replace(box, corners=move([box.corners[:2], box.corners[2:]]), area=None) for box in boxes)
        points = tuple(point._replace(place=point.place and move([point.place])) for point in points)
    return replace(example, labels=replace(example.labels, boxes=boxes, points=points, frame=None))
