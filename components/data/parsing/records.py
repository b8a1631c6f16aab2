"""Lists of records in JSON, JSON Lines or Parquet, as the rows of a table. Hugging Face keeps its labels so."""

import json
import re
from pathlib import Path
from typing import Any

from convpipe.components.data.parsing.collector import OBJECT
from convpipe.components.data.parsing.documents import expecting, load_json, read_document
from convpipe.components.data.parsing.text import read_lines
from convpipe.components.data.source import Source

RECORD_SUFFIXES = (".jsonl", ".json", ".parquet")
Fields = dict[str, Any]
BOX_TITLES = ("bbox_x", "bbox_y", "bbox_width", "bbox_height")
CLASS_KEYS = ("category", "categories", "label", "labels", "category_id", "class")


def record_lines(source: Source, name: str) -> list[tuple[int, list[str]]]:
    """The header and then the rows, with their numbers. Nothing, if the file holds something else."""
    records = _records(source, name)
    if not records or not all(isinstance(record, dict) for record in records):
        return []
    with expecting("Hugging Face", source.root / name):
        rows = [(number, row) for number, record in enumerate(records, start=1) for row in one_row_an_object(record)]
    header = list(dict.fromkeys(key for _, row in rows for key in row))
    return [(0, header), *((number, [_cell(row.get(key)) for key in header]) for number, row in rows)]


def one_row_an_object(record: Fields) -> list[Fields]:
    """`objects` holds a list for each field, or a record for each object. Its boxes are COCO's."""
    objects, rest = record.get("objects"), {key: value for key, value in record.items() if key != "objects"}
    if isinstance(objects, dict) and "bbox" in objects:
        key = next((key for key in CLASS_KEYS if key in objects), None)
        names = objects[key] if key else [None] * len(objects["bbox"])
        objects = [{"bbox": box, "label": name} for box, name in zip(objects["bbox"], names, strict=True)]
    elif not (isinstance(objects, list) and all("bbox" in one for one in objects)):
        return [record]
    rows = []
    for one in objects:
        name = next((one[key] for key in CLASS_KEYS if one.get(key) is not None), OBJECT)
        rows.append(rest | dict(zip(BOX_TITLES, one["bbox"], strict=True)) | {"label": name})
    return rows or [rest | dict.fromkeys((*BOX_TITLES, "label"))]


def _records(source: Source, name: str) -> list[Any]:
    path, suffix = source.root / name, Path(name).suffix.lower()
    if suffix == ".parquet":
        import pyarrow.parquet

        with expecting("Parquet", path):
            return list(pyarrow.parquet.read_table(path).to_pylist())
    head = source.head(name)
    if suffix == ".jsonl" and re.match(rb"\W*\{", head):
        return [load_json(line, path) for _, line in read_lines(path)]
    if re.match(rb"[^\[{]*\[\s*\{", head) and re.search(rb'\.(jpe?g|png|webp|bmp|tiff?)"', head, re.IGNORECASE):
        return list(read_document(path))
    if re.match(rb'[^\[{]*\{\s*"[^"]+\.(jpe?g|png|webp|bmp|tiff?)"\s*:\s*("|\d|\[\s*")', head, re.IGNORECASE):
        return [{"file": file, "label": label} for file, label in read_document(path).items()]
    return []


def _cell(value: Any) -> str:
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False, default=str)
    return "" if value is None else str(value).strip()
