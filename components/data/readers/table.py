"""CSV with a header: `file,label` to classify, or `filename,class,xmin,ymin,xmax,ymax` to detect."""

import csv
import io
import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from components.data.collector import Collector
from components.data.examples import Box, Finding, Labels, Listing, Split
from components.data.source import Source, class_name, split_named, split_of
from components.data.text import BadAnnotation, frame_of, number, read_bytes, read_text

# Each column's usual titles, the likeliest first, in lower case and without separators.
TITLES = {
    "file": (
        *("filename", "file", "filepath", "imagepath", "path", "image"),
        *("imagename", "imagefile", "imageid", "img", "id"),
    ),
    "label": ("label", "class", "classname", "labelname", "category", "labels"),
    "xmin": ("xmin", "left"),
    "ymin": ("ymin", "top"),
    "xmax": ("xmax", "right"),
    "ymax": ("ymax", "bottom"),
    "width": ("width", "imagewidth"),
    "height": ("height", "imageheight"),
    "split": ("split", "set"),
}
CORNERS = ("xmin", "ymin", "xmax", "ymax")
BOX_HINT = re.compile(r"(b?box)?([xy][012]?|[xy]cent(er|re)|c[xy])|b?box(es)?")
LINES_ABOVE_HEADER = 20
Row = dict[str, str]


def scan(source: Source) -> Listing | None:
    # A competition's sample submission has the same columns as its labels, with dummy values.
    names = [name for name in source.candidates(".csv", ".tsv") if source.file or "submission" not in name.lower()]
    tables = {name: rows for name in names if (rows := list(_rows(source.root / name, source.group_by)))}
    if source.file and names and not tables:
        raise BadAnnotation(
            source.file, "It needs rows under a header such as file,label or filename,class,xmin,ymin,xmax,ymax."
        )
    if not tables:
        return None
    with_boxes = {name: rows for name, rows in tables.items() if "xmin" in rows[0]}
    collector = Collector(source)
    for name, rows in (with_boxes or tables).items():
        _collect(collector, name, rows)
    if source.file:
        collector.restrict_to_labelled_folders()
    # Another table beside the one that the user named may label the images that this one is silent on.
    alone = len([name for name in source.files if name.lower().endswith((".csv", ".tsv"))]) == 1 or not source.file
    return collector.listing("csv", "detect" if with_boxes else "classify", silence_is_empty=bool(with_boxes) and alone)


def _collect(collector: Collector, name: str, rows: list[Row]) -> None:
    by_image: dict[tuple[str, Split | None], list[Row]] = defaultdict(list)
    for row in rows:
        split = split_named(row.get("split", ""))
        if row.get("split") and not split:
            cause = f"Line {row['line']}: '{row['split']}' is no split. Write train, validation or test."
            raise BadAnnotation(collector.source.root / name, cause)
        by_image[row["file"], split or split_of(name)].append(row)
    for (reference, split), own in by_image.items():
        image = collector.find(name, reference)
        if own[0].get("group"):
            collector.groups[image] = own[0]["group"]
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


def _rows(path: Path, group_by: str | None) -> Iterator[Row]:
    """Nothing, if the file has no header of ours."""
    start = read_bytes(path)[:4096].replace(b"\0", b"").lower()
    if not any(title.encode() in start for title in TITLES["label"]):
        return
    text = read_text(path)
    try:
        for delimiter in ",;\t|":
            lines = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
            for header in islice(lines, LINES_ABOVE_HEADER):
                if columns := _columns(header, path, group_by):
                    for cells in lines:
                        if any(cell.strip() for cell in cells) and cells != header and not cells[0].startswith("# "):
                            yield _row(cells, columns, len(header), lines.line_num, path)
                    return
    except csv.Error as error:
        raise BadAnnotation(path, f"It is not valid CSV ({error}). Check its quotes.") from error


def _row(cells: list[str], columns: dict[str, int], width: int, line: int, path: Path) -> Row:
    if any(cell.strip() for cell in cells[width:]):
        raise BadAnnotation(path, f"Line {line} has more cells than the header. Quote the cells that hold a separator.")
    return {key: cells[place].strip() if place < len(cells) else "" for key, place in columns.items()} | {
        "line": str(line)
    }


def _columns(header: list[str], path: Path, group_by: str | None) -> dict[str, int] | None:
    titles = [_plain(title) for title in header]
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
    return columns | ({"group": titles.index(_plain(group_by))} if group_by and _plain(group_by) in titles else {})


def _plain(title: str) -> str:
    return re.sub(r"[\W_]", "", title.lower())
