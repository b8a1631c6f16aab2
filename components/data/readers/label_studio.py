"""Label Studio: its JSON, its JSON-MIN and its CSV. Positions are percentages of the image."""

import re
from collections import defaultdict
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

from convpipe.components.data.examples import FRACTIONS, Box, Labels, Listing, Point, Split
from convpipe.components.data.parsing.collector import OBJECT, Collector
from convpipe.components.data.parsing.columns import LABEL_TITLES, SPLIT_TITLES, split_column
from convpipe.components.data.parsing.documents import expecting, load_json, read_document
from convpipe.components.data.parsing.shapes import bounds, ellipse, from_corner, turned
from convpipe.components.data.parsing.tables import Table, tables_of
from convpipe.components.data.parsing.text import BadAnnotation, frame_of, number
from convpipe.components.data.source import Source, class_name, is_image, split_named, split_of

NOT_LABELS = {
    "id",
    "annotator",
    "annotationid",
    "createdat",
    "updatedat",
    "leadtime",
    "agreement",
    "history",
    *SPLIT_TITLES,
}
UPLOAD_PREFIX = re.compile(r"(^|/)[0-9a-f]{8}-(?=[^/]+$)")


class StudioTask(NamedTuple):
    reference: str
    regions: list[dict[str, Any]] | None  # None, if nobody has annotated it
    split: Split | None


def scan(source: Source) -> Listing | None:
    exports = source.marked(rb'(?s)^\W*\[.*"annotations"\s*:\s*\[.*"result"\s*:', ".json")
    documents = {name: _from_json(source.root / name) for name in exports}
    documents |= {
        table.name: _from_table(table)
        for table in tables_of(source)
        if {"annotationid", "annotator"} <= set(table.titles) and table.name not in exports
    }
    if not documents:
        return None
    collector = Collector(source)
    for name, tasks in documents.items():
        for task in tasks:
            reference = unquote(task.reference.rpartition("?d=")[2].partition("?")[0]).lstrip("/")
            image = collector.find(name, reference, UPLOAD_PREFIX.sub(r"\1", reference))
            if task.regions is not None:
                with collector.labelling(image, name):
                    collector.add(image, _labels(task.regions), task.split or split_of(name))
    return collector.listing("label_studio")


def _from_json(path: Path) -> list[StudioTask]:
    """Of several annotations, the ground truth counts, or else the last. Predictions never do."""
    tasks = []
    with expecting("Label Studio", path):
        for task in read_document(path):
            done = [one for one in task.get("annotations") or () if not one.get("was_cancelled")]
            results = sorted(done, key=lambda one: bool(one.get("ground_truth")))[-1]["result"] if done else None
            # A shape and its label may be two results with one id.
            regions: dict[Any, dict[str, Any]] = defaultdict(dict)
            for place, result in enumerate(results or ()):
                regions[result.get("id", place)] |= result | result.get("value", {})
            texts = [value for value in task["data"].values() if isinstance(value, str)]
            reference = task["data"].get("image") or next((text for text in texts if is_image(text)), texts[0])
            split = split_named(str(task["data"].get("split", "")))
            tasks.append(StudioTask(reference, None if results is None else list(regions.values()), split))
    return tasks


def _from_table(table: Table) -> list[StudioTask]:
    places = [place for place, title in enumerate(table.titles) if place != table.file and title not in NOT_LABELS]
    shapes = [place for place in places if any(cell.startswith(("[{", '{"choices"')) for cell in table.column(place))]
    chosen = shapes or ([titled] if (titled := table.titled(*LABEL_TITLES)) is not None else places)
    if not shapes and len(chosen) != 1:
        raise BadAnnotation(table.path, "It is not clear which column holds the choice. Export the project as JSON.")
    tasks = {}
    rows = table.rows({str(place): place for place in chosen} | {"annotation": table.titles.index("annotationid")})
    for row, split in zip(rows, split_column(table)[1], strict=True):
        regions: list[Any] = []
        for cell in filter(None, (row[str(place)] for place in chosen)):
            value = load_json(cell, table.path) if cell[0] in "[{" else {"choices": [cell]}
            regions += value if isinstance(value, list) else [value]
        tasks[row["file"]] = StudioTask(row["file"], regions if row["annotation"] else None, split)
    return list(tasks.values())


def _labels(regions: list[dict[str, Any]]) -> Labels:
    boxes, points, tags, frame = [], [], list[str](), None
    for region in regions:
        names = next((value for key, value in region.items() if key.endswith("labels") and value), [OBJECT])
        if "rle" in region:
            raise ValueError("it is painted with the brush. Draw boxes or polygons")
        if "x" not in region and "points" not in region:
            tags += [*region.get("choices", ()), *(path[-1] for path in region.get("taxonomy", ()))]
            continue
        frame = frame_of(region.get("original_width"), region.get("original_height")) or FRACTIONS
        across, down = frame[0] / 100, frame[1] / 100
        if "points" in region:
            boxes.append(Box(class_name(names[0]), bounds((x * across, y * down) for x, y in region["points"])))
            continue
        x, y = number(region["x"]) * across, number(region["y"]) * down
        if "radiusX" in region:
            corners = ellipse(x, y, region["radiusX"] * across, region["radiusY"] * down, region.get("rotation"))
        elif "height" in region:
            corners = from_corner(x, y, number(region["width"]) * across, number(region["height"]) * down)
            corners = turned(corners, region.get("rotation"), pivot=(x, y))
        else:
            points.append(Point(class_name(names[0]), (x, y)))
            continue
        boxes.append(Box(class_name(names[0]), corners))
    return Labels(boxes=tuple(boxes), frame=frame, points=tuple(points), tags=tuple(map(class_name, tags)))
