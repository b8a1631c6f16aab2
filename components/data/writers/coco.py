"""COCO JSON, one file a split, as CVAT lays it out."""

from collections import defaultdict
from itertools import count
from pathlib import Path
from typing import Any

from convpipe.components.data.examples import Box, Example
from convpipe.components.data.parsing.collector import OBJECT
from convpipe.components.data.readers.coco import BACKGROUND
from convpipe.components.data.writers.dataset import Dataset, extent_of, split_name
from convpipe.components.files import write_json

LABEL_TYPES = ("detect", "landmarks")


def write(data: Dataset, folder: Path) -> None:
    has_points = data.label_type == "landmarks"
    categories: list[dict[str, Any]] = [
        {"id": number, "name": name} for number, name in enumerate(data.classes, start=1)
    ]
    if has_points:
        categories = [{"id": 1, "name": OBJECT, "keypoints": data.classes, "skeleton": []}]
    documents: dict[str, dict[str, Any]] = defaultdict(
        lambda: {"info": {}, "licenses": [], "categories": categories, "images": [], "annotations": []}
    )
    ids = count(1)
    for number, (example, path) in enumerate(data.stored(folder, lambda one: f"images/{split_name(one)}"), start=1):
        document, record = documents[split_name(example)], example.record
        objects = (
            _pose(example, data.classes) if has_points else [_object(box, data.classes) for box in example.labels.boxes]
        )
        image = {"id": number, "file_name": path.rpartition("/")[2], "width": record.width, "height": record.height}
        document["images"].append(image if objects else image | {BACKGROUND: True})
        document["annotations"] += [{"id": next(ids), "image_id": number} | one for one in objects]
    for split, document in documents.items():
        write_json(folder / f"annotations/instances_{split}.json", document, dict[str, Any])


def _object(box: Box, classes: list[str]) -> dict[str, Any]:
    x0, y0, x1, y1 = box.corners
    return {
        "category_id": classes.index(box.name) + 1,
        "bbox": [x0, y0, round(x1 - x0, 6), round(y1 - y0, 6)],
        "area": box.area or round((x1 - x0) * (y1 - y0), 6),
        "segmentation": [],
        "iscrowd": int(box.is_optional),
    }


def _pose(example: Example, names: list[str]) -> list[dict[str, Any]]:
    if not example.labels.points:
        return []
    places = [dict(example.labels.points).get(name) for name in names]
    keypoints = [value for place in places for value in ((*place, 2) if place else (0, 0, 0))]
    return [
        _object(Box(OBJECT, extent_of(example)), [OBJECT])
        | {"keypoints": keypoints, "num_keypoints": sum(map(bool, places))}
    ]
