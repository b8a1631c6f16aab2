"""CSV with one row an image, and two columns a point: `x1,y1` or `nose_x,nose_y`."""

import re

from convpipe.components.data.examples import Labels, Listing, Point
from convpipe.components.data.parsing.collector import Collector
from convpipe.components.data.parsing.columns import rows_by_image
from convpipe.components.data.parsing.separators import without_separators
from convpipe.components.data.parsing.tables import Table, tables_of
from convpipe.components.data.parsing.text import frame_of, number
from convpipe.components.data.source import Source, class_name
from convpipe.components.errors import InputError

AXIS = re.compile(r"(?P<axis>[xy])(?:[-_. ]+|(?=\d)|$)(?P<name>.*)|(?P<first>.+?)(?:[-_. ]+|(?<=\d))(?P<last>[xy])")
SIGNS_OF_BOXES = re.compile(r"[xy](min|max)|b?box.*|w|h|label|class(name)?|category")
BOX_CORNERS, BOX_WIDTH = ("point", "box", "bbox", "min", "max"), re.compile(r"w|b?boxw(idth)?")
Columns = dict[str, int]
MISSING = ("", "nan", "na", "n/a", "null")


def scan(source: Source) -> Listing | None:
    if source.wanted not in (None, "landmarks"):
        return None
    tables = [(table, columns) for table in tables_of(source) if (columns := _columns(table, bool(source.wanted)))]
    if not tables:
        return None
    collector = Collector(source)
    for table, columns in tables:
        axes = [key for key in columns if key.startswith(("x ", "y "))]
        for image, split, own in rows_by_image(
            collector, table, without_separators(table.rows(columns), axes, table.path)
        ):
            with collector.labelling(image, table.name, "bad_point"):
                objects, frame = dict.fromkeys(map(_points, own)), frame_of(own[0].get("width"), own[0].get("height"))
                collector.add(image, Labels(points=sum(objects, ()), frame=frame), split)
    return collector.listing("points_csv", "landmarks")


def _columns(table: Table, is_wanted: bool) -> Columns | None:
    header, titles, axes = table.header, table.titles, {}
    for place, title in enumerate(header):
        if found := AXIS.fullmatch(class_name(title).lower()):
            axes[f"{found['axis'] or found['last']} {found['name'] or found['first'] or 'point'}"] = place
    pairs = {key: place for key, place in axes.items() if {f"x{key[1:]}", f"y{key[1:]}"} <= axes.keys()}
    if not pairs or (_could_be_boxes(pairs, titles) and not is_wanted):
        return None
    if lone := [header[place] for key, place in axes.items() if key not in pairs and key[2:] not in BOX_CORNERS]:
        raise InputError(f"{table.path}: the column '{lone[0]}' is half of a point. Add its other axis, or rename it.")
    return _without_a_box(pairs, titles)


def _could_be_boxes(pairs: Columns, titles: list[str]) -> bool:
    """One or two points may as well be a box."""
    has_signs = any(SIGNS_OF_BOXES.fullmatch(title) or title == "width" for title in titles)
    return len(pairs) <= 4 and (has_signs or {"x 1", "y 1"} < pairs.keys())


def _without_a_box(pairs: Columns, titles: list[str]) -> Columns:
    """The points and the image's size, where the row may also hold the object's box."""
    points = {key: place for key, place in pairs.items() if key[2:] not in BOX_CORNERS}
    has_box = bool(points) and ("x min" in pairs or any(map(BOX_WIDTH.fullmatch, titles)))
    if points and "width" in titles and len(points) < len(pairs) and not has_box:  # it is the box's, not the image's
        return points
    frame = {side: titles.index(side) for side in ("width", "height") if side in titles}
    return (points if has_box else pairs) | frame


def _points(row: dict[str, str]) -> tuple[Point, ...]:
    """A row without any point is an image without the object."""
    points = []
    for name in (key[2:] for key in row if key.startswith("x ")):
        x, y = row[f"x {name}"], row[f"y {name}"]
        try:
            place = None if x.lower() in MISSING and y.lower() in MISSING else (number(x), number(y))
        except ValueError as error:
            raise ValueError(f"line {row['line']}: {error}") from error
        points.append(Point(name, None if place == (-1, -1) else place))
    return tuple(points) if any(point.place for point in points) else ()
