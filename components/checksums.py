"""Checksums of the files in a folder, which show whether any has been damaged since it was written."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import google_crc32c

from convpipe.components.errors import Damaged
from convpipe.components.files import read_json, write_json


@dataclass(frozen=True)
class Checksums:
    files: dict[str, int]  # CRC-32C, by the path from the folder
    format_version: int = 1


def write_checksums(folder: Path, name: Path, files: Iterable[Path]) -> None:
    """Store those of `files` under `name` in the folder."""
    paths = (path for path in sorted(files) if path.is_file() and path != folder / name)
    write_json(folder / name, Checksums({path.relative_to(folder).as_posix(): _crc(path) for path in paths}), indent=2)


def verify_checksums(folder: Path, name: Path, only: tuple[str, ...] = ("",)) -> None:
    """Raise Damaged for the first file that differs, of those whose paths start with one of `only`."""
    for file, crc in read_json(folder / name, Checksums).files.items():
        if file.startswith(only) and not ((folder / file).is_file() and _crc(folder / file) == crc):
            raise Damaged(folder / file)


def _crc(path: Path) -> int:
    crc = 0
    with path.open("rb") as stream:
        while chunk := stream.read(2**20):
            crc = google_crc32c.extend(crc, chunk)
    return crc
