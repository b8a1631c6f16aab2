"""A table with one row a box: by its corners, by a corner and its size, or by its middle and its size."""

import math
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import NamedTuple

from convpipe.components.data.examples import FRACTIONS, Box, Labels, Listing
from convpipe.components.data.parsing.class_lists import names_for
from convpipe.components.data.parsing.collector import OBJECT, Collector
from convpipe.components.data.parsing.columns import (
    LABEL_TITLES,
    is_yes_or_no,
    looks_like_classes,
    rows_by_image,
    unclaimed,
)
from convpipe.components.data.parsing.separators import without_separators
from convpipe.components.data.parsing.shapes import Corners, from_centre, from_corner
from convpipe.components.data.parsing.tables import Table, tables_of
from convpipe.components.data.parsing.text import BadAnnotation, flag, frame_of, number
from convpipe.components.data.source import Source, class_name

CORNERS = (
    ("xmin", "ymin", "xmax", "ymax"),
    ("left", "top", "right", "bottom"),
    ("x1", "y1", "x2", "y2"),
    ("x0", "y0", "x1", "y1"),
    ("xtl", "ytl", "xbr", "ybr"),
)
STARTS = (("xmin", "ymin"), ("left", "top"), ("x1", "y1"), ("x0", "y0"), ("x", "y"))
CENTRES = (("xcenter", "ycenter"), ("xcentre", "ycentre"), ("centerx", "centery"), ("cx", "cy"), ("xc", "yc"))
SIZES = (("w", "h"), ("width", "height"))
PREFIX = re.compile("^(bounding|b)?box(?=.)")
BOX_HINT = re.compile(r"[xy]([012]|min|max)?|[xy]cent(er|re)|c[xy]|b?box(es)?|left|top")
NUMBERS = ("a", "b", "c", "d")
HEADER = "xmin, ymin, xmax and ymax"


class Layout(NamedTuple):
    places: list[int]  # the columns of the four numbers
    to_corners: Callable[..., Corners]


def has_boxes(table: Table) -> bool:
    """Whether it seems to, even if they cannot be read."""
    if not table.has_header:
        return len(table.header) > 4
    hints = [place for place, title in enumerate(_titles(table)) if BOX_HINT.fullmatch(title)]
    return bool(_layout(table)) or any(not is_yes_or_no(table.column(place)) for place in hints)


def scan(source: Source) -> Listing | None:
    tables = [table for table in tables_of(source) if has_boxes(table) and "maskpath" not in table.titles]
    layouts = [(table, layout) for table in tables if (layout := _layout(table))]
    if not layouts:
        if table := next((one for one in tables if one.titled(*LABEL_TITLES, "bbox") is not None), None):
            raise BadAnnotation(
                table.path, f"It seems to hold boxes, but not which number is which. Give them the columns {HEADER}."
            )
        return None
    collector = Collector(source)
    for table, layout in layouts:
        _collect(collector, table, layout)
    # Another table beside the one that the user named may label the images that this one is silent on.
    alone = len([name for name in source.files if name.lower().endswith((".csv", ".tsv"))]) == 1 or not source.file
    return collector.listing("csv", "detect", silence_is_empty=alone)


def _titles(table: Table) -> list[str]:
    return [PREFIX.sub("", title) for title in table.titles]


def _layout(table: Table) -> Layout | None:
    if not table.has_header:  # RetinaNet's: file, corners, class
        is_known = (table.file, len(table.header)) == (0, 6) and not any(map(str.isdecimal, table.column(5)))
        return Layout([1, 2, 3, 4], _as_they_are) if is_known else None
    # Where both are there, box_width is the box's and width the image's.
    places = {
        title: place for place, title in sorted(enumerate(_titles(table)), key=lambda one: len(table.titles[one[0]]))
    }
    options: list[tuple[tuple[str, ...], Callable[..., Corners]]] = [(titles, _as_they_are) for titles in CORNERS]
    options += [((*centre, *size), from_centre) for centre in CENTRES for size in SIZES]
    options += [((*start, *size), from_corner) for start in STARTS for size in SIZES]
    if places.get("width", math.inf) < min((places[one] for one, _ in (*STARTS, *CENTRES) if one in places), default=0):
        del places["width"]  # before the position, it is the image's
    return next(
        (Layout([places[one] for one in titles], how) for titles, how in options if places.keys() >= set(titles)), None
    )


def _as_they_are(*values: str) -> Corners:
    x0, y0, x1, y1 = map(number, values)
    return x0, y0, x1, y1


def _collect(collector: Collector, table: Table, layout: Layout) -> None:
    optional = {
        "width": table.titled("imagewidth", "imgwidth", "width"),
        "height": table.titled("imageheight", "imgheight", "height"),
        "crowd": table.titled("isgroupof", "iscrowd"),
        "difficult": table.titled("difficult"),
        "angle": table.titled("rotation", "angle"),
    }
    columns = {key: place for key, place in optional.items() if place is not None and place not in layout.places}
    if "angle" in columns and set(table.column(columns["angle"])) - {"", "0", "0.0"}:
        raise BadAnnotation(
            table.path, f"Its boxes are turned, and it does not say about what. Give their bounds as {HEADER}."
        )
    if (label := _label_column(table, [*layout.places, *columns.values()], collector.source)) is not None:
        columns["label"] = label
    rows = without_separators(table.rows(columns | dict(zip(NUMBERS, layout.places, strict=True))), NUMBERS, table.path)
    in_fractions = _are_fractions(rows)
    if in_fractions and _titles(table)[layout.places[0]] == "x":
        cause = "Its x and y could be a box's corner or its middle. Call them xmin and ymin, or x_center and y_center."
        raise BadAnnotation(table.path, cause)
    names = names_for({row.get("label", "") for row in rows}, collector.source, numbers=False)
    for image, split, own in rows_by_image(collector, table, rows):
        with collector.labelling(image, table.name):
            boxes = tuple(_box(row, layout, names) for row in own if any(row[key] for key in NUMBERS))
            frame = FRACTIONS if in_fractions else frame_of(own[0].get("width"), own[0].get("height"))
            collector.add(image, Labels(boxes=boxes, frame=frame), split)


def _label_column(table: Table, taken: list[int], source: Source) -> int | None:
    if (titled := table.titled(*LABEL_TITLES, "name")) is not None or not table.has_header:
        return titled if table.has_header else 5
    found = [place for place in unclaimed(table, taken, source.group_by) if looks_like_classes(table.column(place))]
    if len(found) > 1:
        options = " or ".join(f"'{table.header[place]}'" for place in found)
        raise BadAnnotation(table.path, f"The class of a box could be {options}. Call the right column 'label'.")
    if not found and table.titles[taken[0]] in ("x1", "x0") and table.titles[taken[2]][0] == "x" and not source.wanted:
        raise BadAnnotation(table.path, "Its rows could be boxes or two points each. Set task to detect or landmarks.")
    return found[0] if found else None


def _are_fractions(rows: list[dict[str, str]]) -> bool:
    cells = {row[key] for row in rows for key in NUMBERS} - {""}
    with suppress(ValueError):
        values = list(map(number, cells))
        return max(values, default=2) <= 1.01 and any(0 < value < 1 for value in values)
    return False


def _box(row: dict[str, str], layout: Layout, names: Mapping[str, str]) -> Box:
    try:
        if not (label := row.get("label", OBJECT)):
            raise ValueError("the class is missing")
        corners = layout.to_corners(*(row[key] for key in NUMBERS))
    except ValueError as error:
        raise ValueError(f"line {row['line']}: {error}") from error
    return Box(names.get(label) or class_name(label), corners, flag(row.get("crowd")), flag(row.get("difficult")))
