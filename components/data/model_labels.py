"""The mark on labels that a model gave: a file beside them, which lists the images."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from convpipe.components.data.examples import Entry, Labels
from convpipe.components.errors import InputError
from convpipe.components.files import read_json

FORMAT_VERSION = 1
NOTE = "These labels are a model's. Until a person confirms or changes them, convpipe only trains on them."


@dataclass(frozen=True)
class ModelLabelled:
    path: str  # from the file's folder
    id: str
    labels: Labels


@dataclass(frozen=True)
class ModelLabels:
    label_type: str
    images: list[ModelLabelled]  # picked ones are in the order of their worth
    note: str = NOTE
    format_version: int = FORMAT_VERSION

    @classmethod
    def load(cls, path: Path) -> "ModelLabels":
        found = read_json(path, cls)
        if found.format_version > FORMAT_VERSION:
            raise InputError(f"{path}: written by a later convpipe (format {found.format_version}). Upgrade convpipe.")
        return found


def marked(entries: list[Entry], files: Iterable[Path]) -> list[Entry]:
    """An image whose classes differ from the model's has been looked at."""
    given = {one.id: sorted(one.labels.class_names()) for file in files for one in ModelLabels.load(file).images}
    return [
        replace(entry, labels=replace(entry.labels, by_model=True))
        if entry.id in given and given[entry.id] == sorted(entry.labels.class_names())
        else entry
        for entry in entries
    ]
