"""COCO keypoints."""

import re
from typing import Any

from convpipe.components.data.examples import Labels, Listing, Point
from convpipe.components.data.parsing.text import number, read_bytes
from convpipe.components.data.readers import coco
from convpipe.components.data.source import Source, class_name

HAS_POINTS = re.compile(rb'"keypoints"\s*:\s*\[\s*(?:"?-?\d|NaN|null)')


def scan(source: Source) -> Listing | None:
    """Beside a COCO file without keypoints, they are read only for `task: landmarks`."""
    if source.wanted not in (None, "landmarks"):
        return None
    names = []
    for name in source.candidates(".json"):
        if coco.looks_like_coco(data := read_bytes(source.root / name)):
            if HAS_POINTS.search(data):
                names.append(name)
            elif not source.wanted:
                return None
    return coco.read(source, names, "coco_keypoints", "landmarks", _labels)


def _labels(annotations: list[dict[str, Any]], document: coco.Document) -> Labels:
    """The points of all objects, one after the other; the task sets an image with several aside."""
    annotations = [one for one in annotations if document.keypoints.get(_category(one)) or one.get("keypoints")]
    boxes = tuple(coco.box_of(one, document) for one in annotations if one.get("bbox"))
    points = tuple(point for one in annotations for point in _points(one, document.keypoints.get(_category(one))))
    return Labels(boxes=boxes, points=points)


def _category(annotation: dict[str, Any]) -> str:
    return coco.identifier(annotation.get("category_id"))


def _points(annotation: dict[str, Any], names: Any) -> list[Point]:
    """A visibility of 0 is a point without a label, whatever its place says. One that is hidden (1) counts."""
    values = annotation.get("keypoints") or [0] * 3 * len(names)
    if not isinstance(values, list) or not isinstance(names, list | None):
        raise ValueError("its keypoints, or their names, are not a list")
    names = names or range(1, len(values) // 3 + 1)
    if len(values) != 3 * len(names):
        raise ValueError(f"it has {len(values)} numbers for {len(names)} keypoints, which need three each")
    return [
        Point(class_name(str(name)), (number(x), number(y)) if number(seen) else None)
        for name, x, y, seen in zip(names, values[::3], values[1::3], values[2::3], strict=True)
    ]
