"""LabelMe: one JSON file an image, with shapes, or with flags as its classes."""

import math
from collections import defaultdict
from typing import Any

from convpipe.components.data.examples import Box, Labels, Listing, Point
from convpipe.components.data.parsing.collector import Collector
from convpipe.components.data.parsing.documents import expecting, read_document
from convpipe.components.data.parsing.shapes import Corners, bounds, ellipse, pairs
from convpipe.components.data.parsing.text import frame_of
from convpipe.components.data.source import Source, class_name, stem_of

IGNORED = "__ignore__"


def scan(source: Source) -> Listing | None:
    names = [] if source.file else source.marked(rb'"shapes"\s*:', ".json")
    if not names:
        return None
    collector = Collector(source)
    for name in names:
        with collector.reading(name), expecting("LabelMe", source.root / name):
            document = read_document(source.root / name)
            labels = _labels(document)
            collector.add(collector.find(name, stem_of(name), document.get("imagePath") or ""), labels)
    return collector.listing("labelme")


def _labels(document: dict[str, Any]) -> Labels:
    objects: dict[tuple[str, Any], list[Corners]] = defaultdict(list)  # the shapes of a group are one object
    points = []
    for place, shape in enumerate(document["shapes"]):
        name, kind, group = class_name(str(shape["label"])), shape.get("shape_type"), shape.get("group_id")
        if kind == "point":
            points.append(Point(name, bounds(shape["points"])[:2]))
        elif name != IGNORED:
            objects[name, -1 - place if group is None else str(group)].append(_bounds(kind, shape["points"]))
    boxes = (Box(name, bounds(point for one in parts for point in pairs(one))) for (name, _), parts in objects.items())
    flags = tuple(
        class_name(name) for name, is_set in (document.get("flags") or {}).items() if is_set and name != IGNORED
    )
    frame = frame_of(document.get("imageWidth"), document.get("imageHeight"))
    return Labels(boxes=tuple(boxes), frame=frame, points=tuple(points), tags=flags if document.get("flags") else None)


def _bounds(kind: str | None, points: list[Any]) -> Corners:
    if kind == "circle":  # its middle, and a point on its rim
        return ellipse(points[0][0], points[0][1], radius := math.dist(*points), radius)
    return bounds(points)
