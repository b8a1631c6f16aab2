"""Artifacts: immutable folders, named by what made them."""

import json
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from convpipe.components.data.examples import content_id
from convpipe.components.files import publish, read_json, write_json
from convpipe.components.stages.job import CHECKPOINTS
from convpipe.components.terminal import progress

FORMAT_VERSION = 1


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
    def load(cls, artifact: Path) -> "Lineage":
        return read_json(artifact / "artifact.json", cls)


def make(folder: Path, lineage: Lineage, fill: Callable[[Path], None]) -> bool:
    """Have `fill` write the artifact, unless it exists or another run writes it first. True if `fill` ran."""
    if folder.exists():
        return False
    folder.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder.with_suffix(".lock"))
    try:
        lock.acquire(timeout=0.5)
    except Timeout:
        progress.say(f"{lineage.stage}: waiting for another run that is making the same artifact")
        lock.acquire()
    try:
        if folder.exists():
            return False
        partial = folder.with_suffix(".partial")
        _clear(partial)
        fill(partial)
        write_json(partial / "artifact.json", lineage, indent=2)
        publish(partial, folder)
        shutil.rmtree(folder / CHECKPOINTS, ignore_errors=True)  # only now is the work safe without them
        return True
    finally:
        lock.release()


def _clear(partial: Path) -> None:
    """Remove what an interrupted attempt left, but for its checkpoints."""
    partial.mkdir(exist_ok=True)
    for path in (*partial.iterdir(), *partial.glob(f"{CHECKPOINTS}/.*.tmp")):
        if path.is_file():
            path.unlink()
        elif path.name != CHECKPOINTS:
            shutil.rmtree(path)
