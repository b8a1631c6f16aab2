"""Checking an image's points, and leaving the image out if they cannot be used."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from convpipe.components.data.checks.frames import in_upright_pixels
from convpipe.components.data.examples import FRACTIONS, Example, Finding, Point
from convpipe.components.errors import InputError
from convpipe.components.tasks.landmarks.layout import FACE, is_face, places_of

MOST_POINTS = 1000
SAMPLED = 300


def validate_points(examples: Sequence[Example]) -> tuple[list[Example], list[Finding]]:
    layouts = Counter(names for one in examples if (names := tuple(dict(one.labels.points))))
    usual = max(layouts, key=layouts.__getitem__, default=())
    if len(usual) > MOST_POINTS:
        raise InputError(f"The images have {len(usual):,} points each, and the limit is {MOST_POINTS:,}.")
    usable, findings = [], []
    for example in examples:
        if len(dict(example.labels.points)) < len(example.labels.points):
            message = "It has several objects, so it is set aside. Crop it into one image for each."
            findings.append(Finding("several", example.name, message))
        elif cause := _fault(example, usual):
            findings.append(Finding("bad_point", example.name, f"Left out because {cause}.", lost=True))
        else:
            usable.append(example)
    placed, about_frames = in_upright_pixels(usable)
    outside = {example.name for example in placed if _lies_outside(example)}
    message = "Left out because most of its points lie outside the image. Label it again."
    findings += about_frames + [Finding("bad_point", name, message, lost=True) for name in sorted(outside)]
    return _named_as_they_are([example for example in placed if example.name not in outside], usual), findings


def _fault(example: Example, usual: tuple[str, ...]) -> str | None:
    points = example.labels.points
    values = [value for point in points for value in point.place or ()]
    if points and dict(points).keys() != set(usual):
        return f"it has {len(points)} points that are not the {len(usual)} of most images. Label it as those"
    if points and not values:
        return "it shows the object, but none of its points is labelled. Label them"
    if example.labels.frame != FRACTIONS and values and max(values) <= 1.01 and any(0 < value < 1 for value in values):
        return "its points are fractions of the image, where pixels belong. Multiply them by its width and height"
    return None


def _lies_outside(example: Example) -> bool:
    places = [point.place for point in example.labels.points if point.place]
    inside = sum(0 <= x <= example.record.width and 0 <= y <= example.record.height for x, y in places)
    return 2 * inside < len(places)


def _named_as_they_are(examples: list[Example], names: tuple[str, ...]) -> list[Example]:
    """68 points with numbers for names get those of `FACE` if they are a face's, and only then."""
    shown = [example for example in examples if example.labels.points][:SAMPLED]
    if len(names) != len(FACE) or not shown or not all(name[-1].isdecimal() for name in names):
        return examples
    if is_face(np.stack([places_of(example, names) for example in shown])):
        renamed = dict(zip(names, FACE, strict=True))
    else:
        renamed = {name: f"point {name}" if name.isdecimal() else name for name in names}
    return [
        replace(one, labels=replace(one.labels, points=tuple(Point(renamed[n], at) for n, at in one.labels.points)))
        for one in examples
    ]
