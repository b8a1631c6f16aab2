"""What an export says of itself, and how exports lie in a serving folder."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from pkgutil import resolve_name
from typing import Annotated, Any

from platformdirs import user_cache_path
from pydantic import Field

from convpipe.components.checksums import verify_checksums, write_checksums
from convpipe.components.data.examples import Split, content_id
from convpipe.components.errors import Damaged, InputError, require_known
from convpipe.components.files import read_cache, read_json, write_json, write_packed
from convpipe.components.metrics.values import ClassMetrics, Metrics
from convpipe.components.tasks import TASKS
from convpipe.components.tasks.base.prediction import Calibration
from convpipe.components.tasks.base.profile import Profile
from convpipe.components.tasks.base.spec import Details, ModelSpec
from convpipe.components.version import __version__

FORMAT_VERSION = 2
# TensorFlow and TensorFlow Serving leave this folder of a SavedModel alone.
MANIFEST = Path("assets.extra/convpipe.json")
TRAINED_ON = Path("assets.extra/trained_on.txt")
CHECKSUMS = Path("assets.extra/checksums.json")
FEATURES = Path("assets.extra/features.json.gz")  # the calibration that is FROM_FEATURES
CARD = "MODEL_CARD.md"
READY_MADE = "convpipe.components.export.pretrained:ready_made"
PRETRAINED = {f"pretrained:{name}": one for task in TASKS.values() for name, one in task.pretrained.items()}
KERAS_FILE, LOCATOR_FILE = "model.keras", "locator.keras"
GRAPH_FILES = ("saved_model.pb", "variables/")
SAVED_MODEL = "saved_model"  # its folder in the artifact of the export stage
REMEDY = "Use another version, or restore this one. In a serving folder, `convpipe rollback` serves the one before."


@dataclass(frozen=True)
class Manifest:
    id: str  # the key of its artifact and a hash of its weights, which a GPU or a budget in minutes can vary
    spec: Annotated[ModelSpec, Field(alias="plan")]
    calibration: Calibration
    metrics: Metrics
    by_class: ClassMetrics = field(default_factory=dict)
    format_version: int = FORMAT_VERSION
    secret: str | None = None  # the id of the one that blinds its identities
    cross_validated: list[Split] = field(default_factory=list)  # it trained on these too; their figures are out of fold
    profile: Profile | None = None  # of its predictions on the validation split

    @property
    def model_id(self) -> str:
        """The same for all exports that predict alike, whatever their formats and the release that wrote them."""
        return content_id(json.dumps([self.id.partition("-")[2], self.calibration]).encode())[:16]

    def save(self, export: Path) -> None:
        write_json(export / MANIFEST, self, indent=2)

    @classmethod
    def load(cls, export: Path) -> "Manifest":
        stated = read_cache(export / MANIFEST, _Versioned)
        if stated and (version := stated.format_version) > FORMAT_VERSION:
            raise InputError(f"{export}: written by a later convpipe (export format {version}). Upgrade convpipe.")
        with reading(export, MANIFEST):
            return read_json(export / MANIFEST, cls)


@dataclass(frozen=True)
class _Versioned:
    format_version: int


def without_identities(manifest: Manifest) -> Manifest:
    """For a copy that has no need to tell whom its model was trained on."""
    details = Details(**manifest.spec.details.model_dump(exclude={"identities"}))
    return replace(manifest, spec=replace(manifest.spec, details=details))


def seal(export: Path) -> None:
    """Record the checksums of a finished export. Its model cards are the user's to edit."""
    write_checksums(export, CHECKSUMS, (path for path in export.rglob("*") if path.name != CARD))


def verify(export: Path, *files: Path | str) -> None:
    """Raise Damaged unless the files whose paths start so, or else all, are as written. Format 1 has no checksums."""
    try:
        if (export / CHECKSUMS).exists():
            verify_checksums(export, CHECKSUMS, tuple(Path(file).as_posix() for file in files) or ("",))
    except Damaged as error:
        raise Damaged(error.path, REMEDY) from error


@contextmanager
def reading(export: Path, *files: Path | str) -> Iterator[None]:
    """Around the loading of these files of an export. Each library has its own errors for a damaged one."""
    verify(export, *files)
    try:
        yield
    except (MemoryError, PermissionError):
        raise
    except Exception as error:
        raise Damaged(export / files[0], REMEDY) from error


def read_feature_calibration(export: Path) -> Calibration:
    with reading(export, FEATURES):
        return read_json(export / FEATURES, Calibration) if (export / FEATURES).exists() else {}


def load_keras_model(export: Path, file: str = KERAS_FILE) -> Any:
    import keras

    with reading(export, file):
        return keras.saving.load_model(export / file, compile=False)


def read_trained_on(export: Path) -> set[str]:
    """The marks of the examples that the weights have seen; see `Example.marks`."""
    with reading(export, TRAINED_ON):
        return set((export / TRAINED_ON).read_text().split())


def write_trained_on(folder: Path, ids: set[str]) -> None:
    write_packed(folder / TRAINED_ON, "".join(f"{content}\n" for content in sorted(ids)).encode())


def versions(serving: Path) -> dict[int, Path]:
    """The numbered folders, lowest first. TensorFlow Serving serves the highest."""
    found = serving.iterdir() if serving.is_dir() else ()
    return dict(sorted((int(path.name), path) for path in found if path.name.isdecimal() and path.is_dir()))


def find_export(path: Path) -> Path:
    """`path` is an export, or a serving folder, whose newest version is meant, or one of `PRETRAINED`."""
    if str(path).startswith("pretrained:") and not path.exists():
        name = require_known("model", str(path), PRETRAINED)
        folder = user_cache_path("convpipe") / "pretrained" / __version__ / name.partition(":")[2]
        if not folder.exists():
            resolve_name(READY_MADE)(name, folder)
        return folder
    for candidate in (path, *list(versions(path).values())[-1:]):
        if (candidate / MANIFEST).is_file():
            return candidate
    cause = "it is not a convpipe export" if path.exists() else "no such folder"
    raise InputError(f"{path}: {cause}. Give the model folder or the serving folder that `convpipe run` printed.")
