"""Artifacts: immutable folders, named by what made them."""

import json
import shutil
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import Timeout

from convpipe.components.checksums import verify_checksums, write_checksums
from convpipe.components.data.examples import PACKS_USED, content_id
from convpipe.components.data.storage.packs import Packs
from convpipe.components.errors import Damaged
from convpipe.components.files import publish, read_cache, remove_folder, write_json
from convpipe.components.locks import file_lock
from convpipe.components.stages.job import CHECKPOINTS
from convpipe.components.terminal import progress

FORMAT_VERSION = 2
CHECKSUMS = Path("checksums.json")


@dataclass(frozen=True)
class Lineage:
    stage: str
    settings: dict[str, Any]  # by dotted key
    inputs: dict[str, str]  # the keys of earlier artifacts, by stage
    code: str
    libraries: dict[str, str]
    format_version: int = FORMAT_VERSION

    @property
    def key(self) -> str:
        return content_id(json.dumps(vars(self), sort_keys=True).encode())[:16]

    @classmethod
    def load(cls, artifact: Path) -> "Lineage | None":
        """None if it is gone or damaged."""
        return read_cache(artifact / "artifact.json", cls)


def is_sound(folder: Path, packs: Packs) -> bool:
    """The artifact is as it was written, and the packs that it points into are there."""
    try:
        verify_checksums(folder, CHECKSUMS)
    except Damaged:
        return False
    return all(map(packs.has, read_cache(folder / PACKS_USED, list[str]) or ()))


def make(folder: Path, lineage: Lineage, packs: Packs, fill: Callable[[Path], None]) -> bool:
    """Have `fill` write the artifact, unless it is sound or another run writes it first. True if `fill` ran."""
    if is_sound(folder, packs):
        return False
    folder.parent.mkdir(parents=True, exist_ok=True)
    lock = file_lock(folder.with_suffix(".lock"))
    try:
        lock.acquire(timeout=0.5)
    except Timeout:
        progress.say(f"{lineage.stage}: waiting for another run that is making the same artifact")
        lock.acquire()
    try:
        if is_sound(folder, packs):
            return False
        if folder.exists():
            remove_folder(folder)
        partial = folder.with_suffix(".partial")
        _clear(partial)
        fill(partial)
        write_json(partial / "artifact.json", lineage, indent=2)
        write_checksums(partial, CHECKSUMS, set(partial.rglob("*")) - set(partial.glob(f"{CHECKPOINTS}/*")))
        publish(partial, folder)
        shutil.rmtree(folder / CHECKPOINTS, ignore_errors=True)  # only now is the work safe without them
        return True
    finally:
        lock.release()


def discard_partial(folder: Path) -> None:
    """Remove the unfinished work for an artifact, unless another run is doing it."""
    with suppress(Timeout), file_lock(folder.with_suffix(".lock"), waits=False):
        shutil.rmtree(folder.with_suffix(".partial"), ignore_errors=True)


def _clear(partial: Path) -> None:
    """Remove what an interrupted attempt left, but for its checkpoints."""
    partial.mkdir(exist_ok=True)
    for path in (*partial.iterdir(), *partial.glob(f"{CHECKPOINTS}/.*.tmp")):
        if path.is_file():
            path.unlink()
        elif path.name != CHECKPOINTS:
            shutil.rmtree(path)
