"""YOLO: one text file an image, with a class number and a box or polygon in fractions on each line."""

import os
import posixpath
import re
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import Any

from convpipe.components.data.examples import FRACTIONS, Box, Finding, Labels, Listing
from convpipe.components.data.parsing.collector import Collector
from convpipe.components.data.parsing.finder import Finder
from convpipe.components.data.parsing.text import (
    BadAnnotation,
    fields_of,
    number,
    read_bytes,
    read_class_names,
    read_lines,
)
from convpipe.components.data.source import SPLIT_WORDS, Source, class_name, is_image, split_of, walk
from convpipe.components.errors import InputError
from convpipe.components.settings.yaml_text import parse_yaml

NAME_FILES = ("classes.txt", "labels.txt", ".names", "_darknet.labels")
ROW = re.compile(rb"^\W*\d+(\.0*)?([ \t,;]+[-+\d.,eE]+){4}", re.MULTILINE)
PROBED = 200  # text files, to tell labels from captions and licences


def scan(source: Source) -> Listing | None:
    described = _description(source)
    if source.file and not described:
        return None
    where, description = described or ("", {})
    parts = dict(_parts(source, where, description))
    files = sorted({name for names in parts.values() for name in names} | set(source.files))
    listed = {name for names in parts.values() for name in names if is_image(name)}
    texts = [name for name in files if name.lower().endswith(".txt")]
    if not texts:
        return None

    collector = Collector(source, [name for name in files if is_image(name)])
    paired = {name for name in texts if collector.is_label_file(name)}
    if not any(_has_rows(source.root / name) for name in sorted(paired)[:: len(paired) // PROBED + 1]):
        return None
    names = _names(source, where, description, paired)
    collector.classes = [name for _, name in sorted((names or {}).items())]
    for key, members in parts.items():
        for name in members:
            collector.splits[name].append(SPLIT_WORDS[key])
    # Where a split's path leads nowhere, its images may well lie in a folder of a slightly other name.
    lost_splits = {SPLIT_WORDS[key] for key, members in parts.items() if not members and description[key]}
    listed |= {name for name in collector.images if split_of(posixpath.dirname(name)) in lost_splits}
    for name in texts:
        with collector.reading(name):
            if name in paired or _has_rows(source.root / name):
                image = collector.find(name, PurePosixPath(name).stem)
                if image and listed and image not in listed:
                    message = f"No split in {where} lists it, so it is left out. Add it to one."
                    collector.findings.append(Finding("orphan", image, message))
                elif image:
                    collector.add(image, _labels(source.root / name, names, "kpt_shape" in description))
    if listed:
        collector.images = sorted(listed)
    else:
        collector.read_split_lists()
    return collector.listing("yolo", "detect", silence_is_empty=True)


def _has_rows(path: Path) -> bool:
    return bool(ROW.search(read_bytes(path)))


def _description(source: Source) -> tuple[str, dict[str, Any]] | None:
    """data.yaml: its name and content."""
    found = []
    for name in source.candidates(".yaml", ".yml"):
        data = read_bytes(source.root / name)
        if re.search(rb"(^\W{0,3}|[\r\n])(names|nc)\s*:", data):
            content = parse_yaml(data, source.root / name)
            found += [(name, content)] if isinstance(content, dict) else []
    if len(found) > 1 and len({str(content.get("names")) for _, content in found}) > 1:
        raise InputError(f"{source.root}: {found[0][0]} and {found[1][0]} name other classes. Give one as the data.")
    return found[0] if found else None


def _parts(source: Source, where: str, description: dict[str, Any]) -> Iterator[tuple[str, list[str]]]:
    """The files of each split that data.yaml names, also where they lie outside its folder."""
    home = (source.root / where).parent
    for key in sorted(description.keys() & SPLIT_WORDS.keys()):
        references = description[key] if isinstance(description[key], list) else [description[key]]
        names: list[str] = []
        for reference in filter(None, references):
            path = _locate(home, str(description.get("path") or ""), str(reference))
            if path is None and SPLIT_WORDS[key] == "train":  # tools name held-out folders that they never made
                raise BadAnnotation(source.root / where, f"'{key}: {reference}' leads nowhere. Correct the path.")
            names += _files_of(path, source) if path else []
        yield key, names


def _locate(home: Path, base: str, reference: str) -> Path | None:
    """Roboflow writes ../train/images for train/images, and others write paths of their own machines."""
    base, reference = base.replace("\\", "/"), reference.replace("\\", "/")
    steps = [part for part in reference.split("/") if part not in ("", ".", "..")]
    tails = [home.joinpath(*steps[start:]) for start in range(len(steps))]
    in_base = [] if base in ("", ".") else [home / base / reference]
    candidates = [*in_base, *tails[:1], home / reference, *tails[1:]]
    return next((path for path in candidates if path.exists()), None)


def _files_of(path: Path, source: Source) -> list[str]:
    """The images of a folder or a list, with the text files that may be their labels."""
    if path.is_dir():
        images = [path / name for name in walk(path) if is_image(name)]
    else:
        finder, images = Finder(source.images), []
        for _, line in read_lines(path):
            found = [source.root / name for name in finder.find(line, _relative(path, source))]
            images += found if len(found) == 1 else filter(None, [_locate(path.parent, "", line)])
    names = [_relative(image, source) for image in images]
    outside = [posixpath.splitext(name)[0] + ".txt" for name in names if name.startswith("../")]
    labels = {*outside, *("/labels/".join(name.rsplit("/images/", 1)) for name in outside)}
    return names + [name for name in labels if (source.root / name).is_file()]


def _relative(path: Path, source: Source) -> str:
    return Path(os.path.relpath(path, source.root)).as_posix()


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
        if name.lower().endswith(NAME_FILES) and name not in label_files
    }
    longest = max(lists, key=len, default=())
    for other, name in lists.items():
        if other != longest[: len(other)]:
            raise BadAnnotation(source.root / name, f"It numbers the classes unlike {lists[longest]}. Use one list.")
    return dict(enumerate(longest)) or None


def _labels(path: Path, names: dict[int, str] | None, has_points: bool) -> Labels:
    boxes = []
    for count, line in read_lines(path):
        try:
            boxes += [] if line[0] == "#" else [_box([number(field) for field in fields_of(line)], names, has_points)]
        except ValueError as error:
            raise BadAnnotation(path, f"Line {count}: {error}. Correct it.") from error
    return Labels(boxes=tuple(boxes), frame=FRACTIONS)


def _box(row: list[float], names: dict[int, str] | None, has_points: bool) -> Box:
    class_id, *values = row
    if not class_id.is_integer() or class_id < 0 or (names and int(class_id) not in names):
        raise ValueError(f"there is no class number {class_id:g}")
    name = names[int(class_id)] if names else str(int(class_id))
    if len(values) in (4, 5) or (has_points and len(values) > 5):  # a fifth number is a tool's confidence
        x, y, width, height = values[:4]
        return Box(name, (x - width / 2, y - height / 2, x + width / 2, y + height / 2))
    if len(values) < 6 or len(values) % 2:
        raise ValueError(f"it has {len(row)} numbers, which is neither a box (5) nor a polygon")
    return Box(name, (min(values[::2]), min(values[1::2]), max(values[::2]), max(values[1::2])))
