"""One CSV file: a row for each image, or for each box."""

import csv
import json
from pathlib import Path

from convpipe.components.data.examples import Example
from convpipe.components.data.writers.dataset import Dataset, write_class_list
from convpipe.components.files import as_text

LABEL_TYPES = ("classify", "multilabel", "detect", "landmarks")


def write(data: Dataset, folder: Path) -> None:
    has_groups = any(example.group for example in data.examples)
    with (folder / "labels.csv").open("w", encoding="utf-8", newline="") as stream:
        table = csv.writer(stream)
        table.writerow(map(as_text, ["filename", "split", *(["group"] if has_groups else []), *_titles(data)]))
        for example, path in data.stored(folder, lambda _: "images"):
            start = [path, example.split or "", *([example.group or ""] if has_groups else [])]
            table.writerows(map(as_text, [*start, *cells]) for cells in _rows(example, data))
    write_class_list(data.classes, folder)


def _titles(data: Dataset) -> list[str]:
    if data.label_type == "landmarks":
        return [f"{axis}_{name}" for name in data.classes for axis in "xy"]
    return (
        ["width", "height", "class", "xmin", "ymin", "xmax", "ymax", "difficult"]
        if data.label_type == "detect"
        else ["labels" if data.label_type == "multilabel" else "label"]
    )


def _rows(example: Example, data: Dataset) -> list[list[object]]:
    labels = example.labels
    if data.label_type == "landmarks":
        return [[value for name in data.classes for value in dict(labels.points).get(name) or ("", "")]]
    if data.label_type == "detect":
        boxes: list[list[object]] = [[box.name, *box.corners, int(box.is_optional)] for box in labels.boxes]
        return [[example.record.width, example.record.height, *cells] for cells in boxes or [[""] * 6]]
    return [[labels.name if data.label_type == "classify" else json.dumps(labels.tags, ensure_ascii=False)]]
