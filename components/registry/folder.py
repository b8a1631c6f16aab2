"""A serving folder: numbered versions, of which the highest serves.

Each version carries the folder's history up to itself, so one rename publishes both, and no ledger can fall behind.
"""

import errno
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from convpipe.components.errors import Damaged, InputError
from convpipe.components.export.evidence import Evidence
from convpipe.components.files import publish, read_cache, read_json, write_json
from convpipe.components.inference.manifest import (
    CHECKSUMS,
    MANIFEST,
    Manifest,
    load_keras_model,
    read_trained_on,
    reading,
    seal,
    verify,
    versions,
)
from convpipe.components.inference.model import Model
from convpipe.components.locks import file_lock
from convpipe.components.tasks.base.spec import ModelSpec

HISTORY = Path("assets.extra/history.json")
REFUSED = ".refused.json"


@dataclass(frozen=True)
class Event:
    """How a version came to serve."""

    version: int
    model: str  # `Manifest.model_id`
    best: list[int]  # the versions that the next candidate must stand up to
    run: str | None = None
    override: str | None = None  # the user's reason
    overridden: list[str] = field(default_factory=list)  # the gate's
    restores: int | None = None  # the version that a rollback went back to
    rejects: list[str] = field(default_factory=list)  # the models that it took out of service
    time: str = field(default_factory=lambda: datetime.now(UTC).isoformat(timespec="seconds"))


@dataclass(frozen=True)
class ServingFolder:
    path: Path

    @contextmanager
    def locked(self) -> Iterator[None]:
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            with file_lock(self.path / ".lock"):
                yield
        except OSError as error:
            if error.errno not in (errno.EEXIST, errno.ENOTDIR, errno.EACCES, errno.EROFS):
                raise
            raise InputError(f"{self.path}: nothing can be written here ({error.strerror}). Check push.to.") from error

    def newest(self) -> int:
        return max(versions(self.path), default=0)

    def exports(self) -> dict[int, Path]:
        """The versions that convpipe made, lowest first."""
        return {number: path for number, path in versions(self.path).items() if (path / MANIFEST).is_file()}

    def history(self) -> list[Event]:
        """As the newest version tells it whose copy is sound."""
        for export in reversed(self.exports().values()):
            with suppress(Damaged), reading(export, HISTORY):
                return read_json(export / HISTORY, list[Event])
        return []

    def spec(self) -> ModelSpec | None:
        """That of the newest version whose manifest is sound."""
        manifests = filter(None, map(_sound_manifest, reversed(self.exports().values())))
        return next((manifest.spec for manifest in manifests), None)

    def classes(self) -> list[str]:
        return spec.classes if (spec := self.spec()) else []

    def model_of(self, number: int) -> str | None:
        """Its `model_id`, which the history has too."""
        manifest = _sound_manifest(self.path / str(number))
        return (
            manifest.model_id
            if manifest
            else next((one.model for one in self.history() if one.version == number), None)
        )

    def best(self) -> list[int]:
        """If they were deleted by hand, the newest version stands in."""
        exports, history = self.exports(), self.history()
        return [number for number in (history[-1].best if history else []) if number in exports] or list(exports)[-1:]

    def rejected(self) -> dict[str, int]:
        """The models that were rolled back and have not served since, each with the version that replaced it."""
        rejected: dict[str, int] = {}
        for event in self.history():
            rejected |= dict.fromkeys(event.rejects, event.version)
            rejected.pop(event.model, None)
        return rejected

    def has_refused(self, model: str) -> bool:
        return model in self._refused()

    def note_refusal(self, model: str) -> None:
        write_json(self.path / REFUSED, [*self._refused()[-50:], model], list[str])

    def _refused(self) -> list[str]:
        return read_cache(self.path / REFUSED, list[str]) or []

    def in_service(self) -> str | None:
        """A text that changes whenever the newest version does."""
        newest = self.exports().get(self.newest())
        manifest = _sound_manifest(newest) if newest else None
        return f"{self.newest()}:{manifest.id if manifest else ''}" if self.newest() else None

    def publish(self, export: Path, event: Event) -> Path:
        # TensorFlow Serving looks at numbered folders only, so it never sees the draft.
        draft = self.path / ".draft"
        shutil.rmtree(draft, ignore_errors=True)
        require_sound(export)
        shutil.copytree(export, draft)
        verify(draft)
        write_json(draft / HISTORY, [*self.history(), event], list[Event], indent=2)
        seal(draft)
        publish(draft, self.path / str(event.version))
        return self.path / str(event.version)

    def roll_back(self, target: int | None = None) -> Event:
        """Serve an earlier version again, under a new number. By default, the last other that is not rejected."""
        if not self.exports():
            raise InputError(f"{self.path}: no version is served from here. Give the folder that push.to names.")
        with self.locked():
            exports, events = self.exports(), {event.version: event for event in self.history()}
            models = {number: self.model_of(number) or f"damaged {number}" for number in exports}
            unwanted = {models.get(self.newest()), *self.rejected()}
            target = target or max((number for number in models if models[number] not in unwanted), default=None)
            if target not in models:
                wanted = "no earlier model to go back to" if target is None else f"no version {target}"
                raise InputError(f"{self.path}: there is {wanted}. Its versions are {', '.join(map(str, models))}.")
            if models[target] == models.get(self.newest()):
                raise InputError(f"{self.path}: the model of version {target} is in service already.")
            later = {model for number, model in models.items() if number > target} - {models[target]}
            own = events.get(target, Event(target, models[target], [target]))
            event = Event(self.newest() + 1, own.model, own.best, own.run, restores=target, rejects=sorted(later))
            try:
                self.publish(exports[target], event)
            except Damaged as error:
                raise Damaged(
                    error.path, f"So version {target} is not served again. Choose another with --to."
                ) from error
            return event

    def dispensable(self, keep: int) -> list[Path]:
        """All versions but the newest `keep`, the best ones, and those that a rollback to a kept one would make so."""
        exports = self.exports()
        kept = set(list(exports)[-keep:])
        kept |= {*self.best(), *(number for event in self.history() if event.version in kept for number in event.best)}
        return [path for number, path in exports.items() if number not in kept]


def require_sound(export: Path) -> None:
    """Raise Damaged unless every file is as it was written. Without checksums, only loading it can tell."""
    verify(export)
    if not (export / CHECKSUMS).exists():
        for load in (Model, load_keras_model, read_trained_on, Evidence.load):
            load(export)


def _sound_manifest(export: Path) -> Manifest | None:
    with suppress(Damaged):
        return Manifest.load(export)
    return None
