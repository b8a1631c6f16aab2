"""CSV with a header: `file,label` to classify, or `filename,class,xmin,ymin,xmax,ymax` to detect."""

import re
from pathlib import Path

from convpipe.components.data.examples import Box, Finding, Labels, Listing
from convpipe.components.data.parsing.collector import Collector
from convpipe.components.data.parsing.separators import without_separators
from convpipe.components.data.parsing.tables import (
    FILE_TITLES,
    Columns,
    Row,
    plain,
    read_tables,
    rows_by_image,
    table_names,
)
from convpipe.components.data.parsing.text import BadAnnotation, frame_of, number
from convpipe.components.data.source import Source, class_name

# Each column's usual titles, the likeliest first, in lower case and without separators.
TITLES = {
    "file": FILE_TITLES,
    "label": ("label", "class", "classname", "labelname", "category", "labels"),
    "xmin": ("xmin", "left"),
    "ymin": ("ymin", "top"),
    "xmax": ("xmax", "right"),
    "ymax": ("ymax", "bottom"),
    "width": ("width", "imagewidth"),
    "height": ("height", "imageheight"),
}
CORNERS = ("xmin", "ymin", "xmax", "ymax")
BOX_HINT = re.compile(r"(b?box)?([xy][012]?|[xy]cent(er|re)|c[xy])|b?box(es)?")


def scan(source: Source) -> Listing | None:
    names, tables = table_names(source), read_tables(source, b"label|class|category", _columns)
    if source.file and names and not tables:
        raise BadAnnotation(
            source.file, "It needs rows under a header such as file,label or filename,class,xmin,ymin,xmax,ymax."
        )
    if not tables:
        return None
    with_boxes = {name: rows for name, rows in tables.items() if "xmin" in rows[0]}
    collector = Collector(source)
    for name, rows in (with_boxes or tables).items():
        _collect(collector, name, without_separators(rows, CORNERS, source.root / name) if with_boxes else rows)
    if source.file:
        collector.restrict_to_labelled_folders()
    # Another table beside the one that the user named may label the images that this one is silent on.
    alone = len([name for name in source.files if name.lower().endswith((".csv", ".tsv"))]) == 1 or not source.file
    return collector.listing("csv", "detect" if with_boxes else "classify", silence_is_empty=bool(with_boxes) and alone)


def _collect(collector: Collector, name: str, rows: list[Row]) -> None:
    for image, split, own in rows_by_image(collector, name, rows):
        if "xmin" not in own[0]:
            for row in own:
                collector.add(image, Labels(class_name(row["label"]) or None), split)
            continue
        try:
            boxes = tuple(_box(row) for row in own if any(row[corner] for corner in CORNERS))
        except ValueError as error:
            collector.spoil(
                image, Finding("bad_box", image or name, f"Left out because of {name}, {error}. Correct it.")
            )
        else:
            collector.add(image, Labels(boxes=boxes, frame=frame_of(own[0].get("width"), own[0].get("height"))), split)


def _box(row: Row) -> Box:
    try:
        if not row["label"]:
            raise ValueError("the class is missing")
        x0, y0, x1, y1 = (number(row[corner]) for corner in CORNERS)
    except ValueError as error:
        raise ValueError(f"line {row['line']}: {error}") from error
    return Box(class_name(row["label"]), (x0, y0, x1, y1))


def _columns(header: list[str], path: Path) -> Columns | None:
    titles = [plain(title) for title in header]
    for numbered in (("x1", "y1", "x2", "y2"), ("x0", "y0", "x1", "y1")):
        if set(numbered) <= set(titles):
            titles = [dict(zip(numbered, CORNERS, strict=True)).get(title, title) for title in titles]
    columns = {
        key: titles.index(found[0]) for key, usual in TITLES.items() if (found := [t for t in usual if t in titles])
    }
    if not columns.keys() >= {"file", "label"}:
        return None
    has_boxes = columns.keys() & CORNERS or any(map(BOX_HINT.fullmatch, titles))
    if has_boxes and not columns.keys() >= set(CORNERS):
        raise BadAnnotation(path, "It seems to hold boxes, which need the columns xmin, ymin, xmax and ymax. Add them.")
    return columns
