"""The bounds of the shapes that labelling tools draw. Angles are in degrees, clockwise on the screen."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

from convpipe.components.data.parsing.text import number

Corners = tuple[float, float, float, float]


def bounds(points: Iterable[Sequence[Any]]) -> Corners:
    xs, ys = zip(*((number(x), number(y)) for x, y in points), strict=True)
    return min(xs), min(ys), max(xs), max(ys)


def pairs(values: Sequence[Any]) -> Iterable[tuple[Any, Any]]:
    return zip(values[::2], values[1::2], strict=True)


def from_corner(x: Any, y: Any, width: Any, height: Any) -> Corners:
    return number(x), number(y), number(x) + number(width), number(y) + number(height)


def from_centre(x: Any, y: Any, width: Any, height: Any) -> Corners:
    x, y, width, height = map(number, (x, y, width, height))
    return x - width / 2, y - height / 2, x + width / 2, y + height / 2


def turned(corners: Corners, degrees: Any, pivot: tuple[float, float] | None = None) -> Corners:
    """The bounds of a box that is turned about the pivot, or else about its middle."""
    if not (angle := math.radians(number(degrees or 0))):
        return corners
    x0, y0, x1, y1 = corners
    centre, turn = complex(*pivot or ((x0 + x1) / 2, (y0 + y1) / 2)), complex(math.cos(angle), math.sin(angle))
    moved = (centre + (complex(x, y) - centre) * turn for x in (x0, x1) for y in (y0, y1))
    return bounds((round(point.real, 4), round(point.imag, 4)) for point in moved)


def ellipse(x: Any, y: Any, across: Any, down: Any, degrees: Any = 0) -> Corners:
    """From its middle and its two radii."""
    across, down, angle = number(across), number(down), math.radians(number(degrees or 0))
    cos, sin = math.cos(angle), math.sin(angle)
    return from_centre(x, y, 2 * math.hypot(across * cos, down * sin), 2 * math.hypot(across * sin, down * cos))
