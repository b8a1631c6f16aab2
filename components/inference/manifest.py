"""What an export says of itself, and how exports lie in a serving folder."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

from pydantic import Field

from convpipe.components.data.examples import content_id
from convpipe.components.errors import InputError
from convpipe.components.files import read_json, write_json, write_packed
from convpipe.components.metrics.values import ClassMetrics, Metrics
from convpipe.components.tasks.base.prediction import Calibration
from convpipe.components.tasks.base.spec import ModelSpec

FORMAT_VERSION = 1
# TensorFlow and TensorFlow Serving leave this folder of a SavedModel alone.
MANIFEST = Path("assets.extra/convpipe.json")
TRAINED_ON = Path("assets.extra/trained_on.txt")
KERAS_FILE = "model.keras"
SAVED_MODEL = "saved_model"  # its folder in the artifact of the export stage


@dataclass(frozen=True)
class Manifest:
    id: str  # the key of its artifact and a hash of its weights, which a GPU or a budget in minutes can vary
    spec: Annotated[ModelSpec, Field(alias="plan")]
    calibration: Calibration
    metrics: Metrics
    by_class: ClassMetrics = field(default_factory=dict)
    format_version: int = FORMAT_VERSION

    @property
    def model_id(self) -> str:
        """The same for all exports that predict alike, whatever their formats and the release that wrote them."""
        return content_id(json.dumps([self.id.partition("-")[2], self.calibration]).encode())[:16]

    def save(self, export: Path) -> None:
        write_json(export / MANIFEST, self, indent=2)

    @classmethod
    def load(cls, export: Path) -> "Manifest":
        version = json.loads((export / MANIFEST).read_bytes())["format_version"]
        if version > FORMAT_VERSION:
            raise InputError(f"{export}: written by a later convpipe (export format {version}). Upgrade convpipe.")
        return read_json(export / MANIFEST, cls)


def read_trained_on(folder: Path) -> set[str]:
    """The content ids of the images that the weights of an export, or of a build artifact, have seen."""
    return set((folder / TRAINED_ON).read_text().split())


def write_trained_on(folder: Path, ids: set[str]) -> None:
    write_packed(folder / TRAINED_ON, "".join(f"{content}\n" for content in sorted(ids)).encode())


def versions(serving: Path) -> dict[int, Path]:
    """The numbered folders, lowest first. TensorFlow Serving serves the highest."""
    found = serving.iterdir() if serving.is_dir() else ()
    return dict(sorted((int(path.name), path) for path in found if path.name.isdecimal() and path.is_dir()))


def find_export(path: Path) -> Path:
    """`path` is an export, or a serving folder, whose newest version is meant."""
    for candidate in (path, *list(versions(path).values())[-1:]):
        if (candidate / MANIFEST).is_file():
            return candidate
    cause = "it is not a convpipe export" if path.exists() else "no such folder"
    raise InputError(f"{path}: {cause}. Give the model folder or the serving folder that `convpipe run` printed.")
