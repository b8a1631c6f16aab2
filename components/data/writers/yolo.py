"""YOLO text with a data.yaml, as Ultralytics lays it out."""

from pathlib import Path
from typing import Any

import numpy as np
import yaml

from convpipe.components.data.examples import Example
from convpipe.components.data.parsing.collector import OBJECT
from convpipe.components.data.parsing.shapes import Corners
from convpipe.components.data.writers.dataset import Dataset, extent_of, split_name

LABEL_TYPES = ("detect", "landmarks")


def write(data: Dataset, folder: Path) -> None:
    has_points, splits = data.label_type == "landmarks", set()
    for example, path in data.stored(folder, lambda one: f"images/{_folder(one)}"):
        splits.add(_folder(example))
        if has_points:
            rows = (
                [_row(0, extent_of(example), example) + _points(example, data.classes)] if example.labels.points else []
            )
        else:
            rows = [_row(data.classes.index(box.name), box.corners, example) for box in example.labels.boxes]
        label = (folder / "labels" / path.partition("/")[2]).with_suffix(".txt")
        label.parent.mkdir(parents=True, exist_ok=True)
        label.write_text("".join(" ".join(f"{value:.8g}" for value in row) + "\n" for row in rows))
    description: dict[str, Any] = {split: f"images/{split}" for split in ("train", "val", "test") if split in splits}
    description["names"] = dict(enumerate([OBJECT] if has_points else data.classes))
    if has_points:
        description |= {"kpt_shape": [len(data.classes), 3], "kpt_names": {0: data.classes}}
        in_order = (one.labels for one in data.examples if [point.name for point in one.labels.points] == data.classes)
        description |= next(({"flip_idx": list(labels.flip)} for labels in in_order if labels.flip), {})
    (folder / "data.yaml").write_text(yaml.safe_dump(description, allow_unicode=True, sort_keys=False), "utf-8")


def _folder(example: Example) -> str:
    return {"validation": "val", "test": "test"}.get(split_name(example), "train")


def _row(number: int, corners: Corners, example: Example) -> list[float]:
    x0, y0, x1, y1 = np.divide(corners, [example.record.width, example.record.height] * 2).tolist()
    return [number, (x0 + x1) / 2, (y0 + y1) / 2, x1 - x0, y1 - y0]


def _points(example: Example, names: list[str]) -> list[float]:
    places, record = map(dict(example.labels.points).get, names), example.record
    return [value for at in places for value in ((at[0] / record.width, at[1] / record.height, 2) if at else (0, 0, 0))]
