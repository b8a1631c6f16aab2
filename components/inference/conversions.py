"""Exports as ONNX for the engines: converted and checked once, in a process of their own, and kept in the cache."""

import json
import os
import shutil
import subprocess
import sys
from contextlib import suppress
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import Any

from platformdirs import user_cache_path

from convpipe.components.checksums import verify_checksums, write_checksums
from convpipe.components.data.examples import content_id
from convpipe.components.errors import Damaged
from convpipe.components.files import read_json
from convpipe.components.inference.engines import ENGINES, installed_for
from convpipe.components.inference.manifest import Manifest, reading
from convpipe.components.locks import file_lock
from convpipe.components.terminal import progress
from convpipe.components.version import __version__

CONVERTER = "convpipe.components.export.for_engines"
ONNX_FILE, RECORD, SUMS = "model.onnx", "conversion.json", Path("checksums.json")
MOST_KEPT = 12


@dataclass(frozen=True)
class Conversion:
    seconds: dict[str, float] = field(default_factory=dict)  # for one input, on each engine that passed the check
    refusals: dict[str, str] = field(default_factory=dict)  # why each of the others did not
    reduces_jpegs: bool = False  # it answers alike for a large JPEG that is decoded at a smaller size
    signatures: dict[str, Any] = field(default_factory=dict)  # the SavedModel's, which take TensorFlow to read
    format_version: int = 1


def converted(export: Path, manifest: Manifest) -> tuple[Path, Conversion]:
    """The ONNX file, and what the checks found. Raises OSError if the cache cannot be written."""
    with reading(export, "variables/variables.index"):
        weights = content_id((export / "variables/variables.index").read_bytes())  # it has each tensor's checksum
    engines = {name: version(ENGINES[name].package) for name in installed_for(".onnx")}
    key = content_id(json.dumps([manifest.id, manifest.calibration, weights, engines, __version__]).encode())
    folder = user_cache_path("convpipe") / "engines" / key
    if not (found := _sound(folder)):
        folder.parent.mkdir(0o700, parents=True, exist_ok=True)
        with file_lock(folder.parent / ".lock"):
            found = _sound(folder) or _convert(export, folder)
    with suppress(OSError):
        os.utime(folder / RECORD)  # it counts as used
    return folder / ONNX_FILE, found


def _sound(folder: Path) -> Conversion | None:
    try:
        verify_checksums(folder, SUMS)
        return read_json(folder / RECORD, Conversion)
    except Damaged:
        return None


def _convert(export: Path, folder: Path) -> Conversion:
    progress.say("Converting the model for a quicker engine. This is done once.")
    by_age = sorted(folder.parent.glob(f"*/{RECORD}"), key=lambda path: -path.stat().st_mtime)
    for old in [folder, *(path.parent for path in by_age[MOST_KEPT - 1 :])]:
        shutil.rmtree(old, ignore_errors=True)
    folder.mkdir()
    command = [sys.executable, "-P", "-m", CONVERTER, str(export), str(folder)]
    ended = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace")
    if ended.returncode:  # it may have been killed, so this is not remembered
        shutil.rmtree(folder)
        cause = (ended.stderr.strip().splitlines() or ["it was stopped"])[-1]
        return Conversion(refusals=dict.fromkeys(ENGINES, f"the conversion failed: {cause}"))
    write_checksums(folder, SUMS, folder.iterdir())
    return read_json(folder / RECORD, Conversion)
