"""Parquet files that hold the images themselves, as Hugging Face stores a data set."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from convpipe.components.data.examples import Box, Entry, Labels, Listing, Shard
from convpipe.components.data.parsing.array_rows import label_name
from convpipe.components.data.parsing.columns import LABEL_TITLES
from convpipe.components.data.parsing.documents import expecting
from convpipe.components.data.parsing.records import BOX_TITLES, one_row_an_object
from convpipe.components.data.parsing.shapes import from_corner
from convpipe.components.data.parsing.tables import plain
from convpipe.components.data.parsing.tags import MULTILABEL
from convpipe.components.data.parsing.text import BadAnnotation
from convpipe.components.data.source import Source, class_name, split_named, split_of
from convpipe.components.errors import InputError

ROWS_AT_ONCE = 64


def scan(source: Source) -> Listing | None:
    shards, label_types, classes = list[Shard](), set(), list[str]()
    for name in source.candidates(".parquet"):
        with _opened(source.root / name) as file:
            if (image := _image_column(file)) is None:
                continue
            label, label_type = _label_column(file, source.root / name)
            label_types.add(label_type)
            classes += _class_names(file, label)
            shards += [
                {"file": name, "group": group, "image": image, "label": label, "task": label_type}
                for group in range(file.num_row_groups)
            ]
    if len(label_types) > 1:
        raise InputError(f"{source.target}: its Parquet files have labels of different kinds. Give one data set.")
    files = {str(shard["file"]): "" for shard in shards}
    return Listing("parquet", label_types.pop(), shards=shards, containers=files, classes=classes) if shards else None


def unpack(shard: Shard, root: Path) -> Iterator[tuple[Entry, bytes]]:
    name, image, label = (str(shard[key]) for key in ("file", "image", "label"))
    with _opened(root / name) as file:
        classes, group = _class_names(file, label), int(shard["group"])
        start = sum(file.metadata.row_group(earlier).num_rows for earlier in range(group))
        columns = [image, label, *{"split"} & set(file.schema_arrow.names)]
        rows = (row for batch in file.iter_batches(ROWS_AT_ONCE, [group], columns) for row in batch.to_pylist())
        for place, row in enumerate(rows, start):
            data = (row[image]["bytes"] if isinstance(row[image], dict) else row[image]) or b""
            split = split_named(row.get("split") or "") or split_of(name)
            yield Entry(f"{name}#{place}", _labels(row[label], str(shard["task"]), classes), split), data


def _labels(value: Any, label_type: str, classes: list[str]) -> Labels:
    def named(label: Any) -> str | None:
        if isinstance(label, int) and (label < 0 or classes):  # -1 is an image without a label
            return classes[label] if label >= 0 else None
        return None if label is None else label_name(label)

    if label_type == "detect":
        rows = [row for row in one_row_an_object({"objects": value or []}) if row["label"] is not None]
        return Labels(
            boxes=tuple(Box(str(named(row["label"])), from_corner(*map(row.get, BOX_TITLES))) for row in rows)
        )
    return (
        Labels(named(value))
        if label_type == "classify"
        else Labels(tags=tuple(sorted(filter(None, map(named, value or ())))))
    )


def _image_column(file: Any) -> str | None:
    """The first of bytes, unless the images lie in files and it only has their paths."""
    for column in file.schema_arrow:
        if "binary" in str(column.type):
            rows = next(file.iter_batches(1, columns=[column.name]), None)
            first = rows.to_pylist()[0][column.name] if rows else None
            if first.get("bytes") if isinstance(first, dict) else first:
                return str(column.name)
    return None


def _label_column(file: Any, path: Path) -> tuple[str, str]:
    """With its label type."""
    types = {column.name: str(column.type) for column in file.schema_arrow}
    if "bbox" in types.get("objects", ""):
        return "objects", "detect"
    found = [name for title in LABEL_TITLES for name in types if plain(name) == title][:1]
    found = found or [name for name in types if _class_names(file, name)]
    if len(found) != 1:
        raise BadAnnotation(
            path, f"It is not clear which of {', '.join(types)} holds the labels. Call that column 'label'."
        )
    return found[0], MULTILABEL if "list" in types[found[0]] else "classify"


def _class_names(file: Any, column: str) -> list[str]:
    """Those of the column's ClassLabel, however deep it lies in Hugging Face's description."""

    def search(feature: Any) -> list[str]:
        if isinstance(feature, dict) and feature.get("_type") == "ClassLabel":
            return list(map(class_name, feature["names"]))
        parts = feature.values() if isinstance(feature, dict) else feature if isinstance(feature, list) else ()
        return next(filter(None, map(search, parts)), [])

    described = json.loads((file.schema_arrow.metadata or {}).get(b"huggingface", "{}"))
    return search(described.get("info", {}).get("features", {}).get(column))


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    import pyarrow.parquet

    try:
        with expecting("Hugging Face", path), pyarrow.parquet.ParquetFile(path) as file:
            yield file
    except OSError as error:
        raise BadAnnotation(path, f"It is damaged or cannot be opened ({error}). Fetch it again.") from error
