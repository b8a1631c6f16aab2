"""YOLO: one text file an image, with a class number and a box, a polygon or a pose in fractions on each line."""

import posixpath
import re
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from convpipe.components.data.examples import FRACTIONS, Box, Finding, Labels, Listing, Point
from convpipe.components.data.parsing.class_lists import CLASS_LISTS
from convpipe.components.data.parsing.collector import Collector
from convpipe.components.data.parsing.data_yaml import description_of, files_by_split
from convpipe.components.data.parsing.documents import expecting
from convpipe.components.data.parsing.shapes import bounds, from_centre, pairs
from convpipe.components.data.parsing.text import (
    BadAnnotation,
    fields_of,
    number,
    read_bytes,
    read_class_names,
    read_lines,
)
from convpipe.components.data.source import (
    PROBED,
    SPLIT_WORDS,
    Source,
    class_name,
    is_image,
    split_named,
    split_of,
    stem_of,
)

Rows = list[tuple[int, list[float]]]  # with their line numbers
ROW = re.compile(rb"^\W*\d+(\.0*)?([ \t,;]+[-+\d.,eE]+){4}", re.MULTILINE)


class Pose(NamedTuple):
    names: list[str]
    values: int  # of each point: 2, or 3 with its visibility
    flip: tuple[int, ...]


def scan(source: Source) -> Listing | None:
    described = description_of(source)
    if source.file and not described:
        return None
    where, description = described or ("", {})
    parts = dict(files_by_split(source, where, description))
    files = sorted({name for names in parts.values() for name in names} | set(source.files))
    listed = {name for names in parts.values() for name in names if is_image(name)}
    texts = [name for name in files if name.lower().endswith(".txt")]
    if not texts:
        return None

    collector = Collector(source, [name for name in files if is_image(name) and name not in source.companions])
    paired = {name for name in texts if collector.finder.find(stem_of(name), name)}
    if not any(_has_rows(source.root / name) for name in sorted(paired)[:: len(paired) // PROBED + 1]):
        return None
    names = _names(source, where, description, paired)
    collector.classes = [name for _, name in sorted((names or {}).items())]
    for key, members in parts.items():
        for name in members:
            collector.splits[name].append(SPLIT_WORDS[key])
    # Where a split's path leads nowhere, its images may well lie in a folder of a slightly other name.
    lost_splits = {SPLIT_WORDS[key] for key, members in parts.items() if not members and description[key]}
    unnamed = (
        {"validation", "test"} - {SPLIT_WORDS[key] for key, members in parts.items() if members} if listed else set()
    )
    labelled = {image for name in paired for image in collector.finder.find(stem_of(name), name)}
    for name in collector.images:
        if (split := split_of(posixpath.dirname(name))) in lost_splits or (split in unnamed and name in labelled):
            listed.add(name)
    pose, rows = _pose(description, source.root / where), []
    for name in texts:
        with collector.reading(name):
            if name in paired or _has_rows(source.root / name):
                image = collector.find(name, PurePosixPath(name).stem)
                if image and listed and image not in listed:
                    message = f"No split in {where} lists it, so it is left out. Add it to one."
                    collector.findings.append(Finding("orphan", image, message))
                elif image:
                    rows += (own := _rows(source.root / name))
                    collector.add(image, _labels(own, source.root / name, names, pose))
    if listed:
        collector.images = sorted(listed)
        source.understood.update(name for name in texts if split_named(stem_of(name)))  # data.yaml has the last word
    if pose is None:
        _refuse_other_meanings([row for _, row in rows], source.root / (where or min(paired)))
    return collector.listing("yolo", None if pose else "detect", silence_is_empty=True)


def _has_rows(path: Path) -> bool:
    return bool(ROW.search(read_bytes(path)))


def _names(source: Source, where: str, description: dict[str, Any], label_files: set[str]) -> dict[int, str] | None:
    names = description.get("names")
    if isinstance(names, list):
        names = dict(enumerate(names))
    if isinstance(names, dict):
        try:
            return {int(key): class_name(str(name)) for key, name in names.items()}
        except ValueError as error:
            raise BadAnnotation(source.root / where, "`names` must be a list, or map numbers to names.") from error
    lists = {
        tuple(read_class_names(source.root / name)): name
        for name in source.files
        if name.lower().endswith(CLASS_LISTS) and name not in label_files
    }
    longest = max(lists, key=len, default=())
    for other, name in lists.items():
        if other != longest[: len(other)]:
            raise BadAnnotation(source.root / name, f"It numbers the classes unlike {lists[longest]}. Use one list.")
    return dict(enumerate(longest)) or None


def _pose(description: dict[str, Any], path: Path) -> Pose | None:
    if "kpt_shape" not in description:
        return None
    with expecting("Ultralytics", path):
        count, values = map(int, description["kpt_shape"])
        stated, flip = description.get("kpt_names") or [], tuple(map(int, description.get("flip_idx") or ()))
        names = list(map(str, next(iter(stated.values())) if isinstance(stated, dict) else stated))
        if values not in (2, 3) or not 0 < count <= 10_000 or (flip and sorted(flip) != list(range(count))):
            raise ValueError("kpt_shape must be [points, 2 or 3], and flip_idx must list each point once")
    return Pose(names if len(set(names)) == count else [str(number + 1) for number in range(count)], values, flip)


def _rows(path: Path) -> Rows:
    rows = []
    for count, line in read_lines(path):
        try:
            rows += [] if line[0] == "#" else [(count, [number(field) for field in fields_of(line)])]
        except ValueError as error:
            raise BadAnnotation(path, f"Line {count}: {error}. Correct it.") from error
    return rows


def _labels(rows: Rows, path: Path, names: dict[int, str] | None, pose: Pose | None) -> Labels:
    boxes, points = list[Box](), list[Point]()
    for count, row in rows:
        try:
            boxes.append(_box(row, names, pose))
            points += _points(row[5:], pose) if pose and len(row) > 5 else []
        except ValueError as error:
            raise BadAnnotation(path, f"Line {count}: {error}. Correct it.") from error
    return Labels(boxes=tuple(boxes), frame=FRACTIONS, points=tuple(points), flip=pose.flip if pose and points else ())


def _box(row: list[float], names: dict[int, str] | None, pose: Pose | None) -> Box:
    class_id, *values = row
    if not class_id.is_integer() or class_id < 0 or (names and int(class_id) not in names):
        raise ValueError(f"there is no class number {class_id:g}")
    name = names[int(class_id)] if names else str(int(class_id))
    if len(values) in (4, 5) or (pose and len(values) > 5):  # a fifth number is a tool's confidence
        return Box(name, from_centre(*values[:4]))
    if len(values) < 6 or len(values) % 2:
        raise ValueError(f"it has {len(row)} numbers, which is neither a box (5) nor a polygon")
    return Box(name, bounds(pairs(values)))


def _points(values: list[float], pose: Pose) -> list[Point]:
    """A visibility of 0, or else a place of 0, 0, is a point without a label."""
    if len(values) != len(pose.names) * pose.values:
        raise ValueError(
            f"it has {len(values)} numbers after the box, and kpt_shape asks for {len(pose.names) * pose.values}"
        )
    each = (values[start : start + pose.values] for start in range(0, len(values), pose.values))
    return [
        Point(name, (x, y) if all(seen) and (x or y) else None)
        for name, (x, y, *seen) in zip(pose.names, each, strict=True)
    ]


def _refuse_other_meanings(rows: list[list[float]], path: Path) -> None:
    """Poses would pass for polygons, and angles for confidences."""
    if any(len(row) == 6 and not 0 <= row[5] <= 1 for row in rows):
        raise BadAnnotation(
            path, "Its rows end in a number that is no confidence. If it is an angle, export the four corners."
        )
    if len(set(map(len, rows))) == 1 and len(rows[0]) > 6:
        for values in (3, 2):
            if (len(rows[0]) - 5) % values == 0 and all(_is_a_pose(row, values) for row in rows):
                raise BadAnnotation(
                    path,
                    "The labels look like pose rows, each a box with points inside it, and not like polygons. If they "
                    f"are, add `kpt_shape: [{(len(rows[0]) - 5) // values}, {values}]` to data.yaml.",
                )


def _is_a_pose(row: list[float], values: int) -> bool:
    x0, y0, x1, y1 = from_centre(*row[1:5])
    points = [row[start : start + values] for start in range(5, len(row), values)]
    if values == 3:
        return all(seen in (0, 1, 2) for *_, seen in points)
    inside = all((x0 - 0.02 <= x <= x1 + 0.02 and y0 - 0.02 <= y <= y1 + 0.02) or x == y == 0 for x, y in points)
    return inside and min(x0, y0) >= -0.02 and max(x1, y1) <= 1.02
