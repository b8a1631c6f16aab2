"""Verifying the packs, and storing again those that are damaged or were decoded in an older way."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from convpipe.components.data.examples import content_id
from convpipe.components.data.storage.packs import (
    PARTS,
    VERIFIED,
    Catalogue,
    Packs,
    catalogue_checksum,
    read_record,
    stamp_of_pack,
)
from convpipe.components.files import read_cache, read_json, write_packed
from convpipe.components.locks import file_lock
from convpipe.components.ops import images
from convpipe.components.terminal import progress


def repair(packs: Packs) -> None:
    """Afterwards each pack is sound or gone. Only those whose files changed since they were verified are read."""
    if all(map(_is_verified, packs.paths())):
        return
    with file_lock(packs.folder / ".lock"):
        for path in packs.paths():
            if _is_verified(path):
                continue
            catalogue = _sound_catalogue(path)
            if catalogue and _is_current(path, catalogue):
                write_packed(path.with_suffix(VERIFIED), stamp_of_pack(path))
                continue
            progress.note(f"the pack {path.stem} is damaged or outdated, and is stored again")
            # What is sound is kept: the gate may need test images whose files the user has deleted.
            with TemporaryDirectory(dir=packs.folder, prefix=".") as scratch:
                originals = _sound_originals(path, read_cache(path, Catalogue) or Catalogue())
                packs.write(originals, int(path.parent.name.partition("-")[2]), Path(scratch))
            for part in (*PARTS, VERIFIED):
                path.with_suffix(part).unlink(missing_ok=True)


def _is_verified(path: Path) -> bool:
    try:
        return path.with_suffix(VERIFIED).read_bytes() == stamp_of_pack(path)
    except FileNotFoundError:
        return False


def _sound_catalogue(path: Path) -> Catalogue | None:
    """None if any part of the pack is damaged."""
    try:
        catalogue = read_json(path, Catalogue)
        if catalogue.checksum is None and path.parent.name.startswith("v1-"):
            np.load(path.with_suffix(".npy"))
        elif catalogue.checksum != catalogue_checksum(path, catalogue):
            return None
        locations = (one for record in catalogue.records.values() for one in (record.original, record.reduced) if one)
        with path.with_suffix(".tfrecord").open("rb") as stream:
            return catalogue if all(read_record(stream, location) is not None for location in locations) else None
    except (FileNotFoundError, EOFError, ValueError):
        return None


def _is_current(path: Path, catalogue: Catalogue) -> bool:
    """Format 1 dropped transparency, and cut 16 bits to their upper 8."""
    if catalogue.checksum is not None:
        return True
    pictures = (data for content, data in _sound_originals(path, catalogue) if not catalogue.records[content].shape)
    return all(map(images.is_plain, pictures))


def _sound_originals(path: Path, catalogue: Catalogue) -> Iterator[tuple[str, bytes]]:
    with suppress(FileNotFoundError), path.with_suffix(".tfrecord").open("rb") as stream:
        for content, record in catalogue.records.items():
            if (data := read_record(stream, record.original)) and content_id(data) == content:
                yield content, data
