"""Ultralytics' data.yaml, and the files of the splits that it names."""

import os
import posixpath
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from convpipe.components.data.parsing.finder import finder_of
from convpipe.components.data.parsing.text import BadAnnotation, read_bytes, read_lines
from convpipe.components.data.source import SPLIT_WORDS, Source, is_image, walk
from convpipe.components.errors import InputError
from convpipe.components.settings.yaml_text import parse_yaml


def description_of(source: Source) -> tuple[str, dict[str, Any]] | None:
    """data.yaml: its name and content."""
    found = []
    for name in source.candidates(".yaml", ".yml"):
        data = read_bytes(source.root / name)
        if re.search(rb"(^\W{0,3}|[\r\n])(names|nc)\s*:", data):
            source.understood.add(name)
            content = parse_yaml(data, source.root / name)
            found += [(name, content)] if isinstance(content, dict) else []
    if len(found) > 1 and len({str(content.get("names")) for _, content in found}) > 1:
        raise InputError(f"{source.root}: {found[0][0]} and {found[1][0]} name other classes. Give one as the data.")
    return found[0] if found else None


def files_by_split(source: Source, where: str, description: dict[str, Any]) -> Iterator[tuple[str, list[str]]]:
    """The files of each split that data.yaml names, also where they lie outside its folder."""
    home = (source.root / where).parent
    for key in sorted(description.keys() & SPLIT_WORDS.keys()):
        references = description[key] if isinstance(description[key], list) else [description[key]]
        names: list[str] = []
        for reference in filter(None, references):
            path = _locate(home, str(description.get("path") or ""), str(reference))
            if (
                path is None and SPLIT_WORDS[key] == "train" and not is_image(str(reference))
            ):  # tools name held-out folders that they never made
                raise BadAnnotation(source.root / where, f"'{key}: {reference}' leads nowhere. Correct the path.")
            names += _files_of(path, source) if path else []
        yield key, names


def _locate(home: Path, base: str, reference: str) -> Path | None:
    """Roboflow writes ../train/images for train/images, and others write paths of their own machines."""
    base, reference = base.replace("\\", "/"), reference.replace("\\", "/")
    steps = [part for part in reference.split("/") if part not in ("", ".", "..")]
    tails = [home.joinpath(*steps[start:]) for start in range(len(steps))]
    homes = (home, home / "datasets", home.parent / "datasets")  # Ultralytics looks for `path: NAME` in datasets/
    in_base = [] if base in ("", ".") else [folder / base / reference for folder in homes]
    candidates = [*in_base, *tails[:1], home / reference, *tails[1:]]
    return next((path for path in candidates if path.exists()), None)


def _files_of(path: Path, source: Source) -> list[str]:
    """The images of a folder or a list, with the text files that may be their labels."""
    if path.is_dir():
        images = [path / name for name in walk(path) if is_image(name)]
    elif is_image(path.name):
        images = [path]
    else:
        source.understood.add(_relative(path, source))
        finder, images = finder_of(source), []
        for _, line in read_lines(path):
            found = [source.root / name for name in finder.find(line, _relative(path, source))]
            images += found if len(found) == 1 else filter(None, [_locate(path.parent, "", line)])
    names = [_relative(image, source) for image in images]
    outside = [posixpath.splitext(name)[0] + ".txt" for name in names if name.startswith("../")]
    labels = {*outside, *("/labels/".join(name.rsplit("/images/", 1)) for name in outside)}
    return names + [name for name in labels if (source.root / name).is_file()]


def _relative(path: Path, source: Source) -> str:
    return Path(os.path.relpath(path, source.root)).as_posix()
