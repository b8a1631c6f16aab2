"""The loaded versions of a serving folder."""

import threading
from pathlib import Path

import numpy as np
from starlette.exceptions import HTTPException

from convpipe.components.errors import InputError
from convpipe.components.export.signatures import read_signatures
from convpipe.components.inference.manifest import MANIFEST
from convpipe.components.inference.model import Model
from convpipe.components.registry.folder import ServingFolder
from convpipe.components.tasks.base.profile import Profile
from convpipe.components.terminal import progress

LOOK_SECONDS = 0.5
MOST_OLDER = 2  # versions that stay loaded because a request named them


class Version:
    def __init__(self, number: int, export: Path, engine: str | None = None) -> None:
        self._stamp = _stamp(export)
        self.number, self.model, self.profile = number, Model(export, engine), Profile()
        self.signatures = self.model.conversion.signatures or read_signatures(export)
        # The first call takes a second or so, which no request should wait for.
        modality = self.model.modality
        self.model.run_batch([self.model.prepare(np.zeros(modality.shape, modality.dtype))])

    def is_at(self, export: Path) -> bool:
        return self._stamp == _stamp(export)


def _stamp(export: Path) -> tuple[int, int]:
    status = (export / MANIFEST).stat()
    return status.st_ino, status.st_mtime_ns


class ModelRepository:
    """A request holds on to its version, so one that is replaced here still finishes what it has begun."""

    def __init__(self, path: Path, engine: str | None = None) -> None:
        self.engine = engine
        self.path, self.name = path, path.absolute().name if path.name not in ("", "..") else path.resolve().name
        self.failures: dict[int, str] = {}
        self.older: dict[int, Version] = {}
        self._tried: dict[int, object] = {}
        self._loading = threading.Lock()
        loadable = (self._load(*one) for one in reversed(self._exports().items()))
        current = next(filter(None, loadable), None)
        if current is None:
            raise InputError(f"{path}: it has no version that can be loaded. Give the folder that push.to names.")
        self.current: Version = current

    def version(self, number: int) -> Version:
        """It may take seconds."""
        if (current := self.current).number == number:
            return current
        with self._loading:
            if number not in self.older:
                export = self._exports().get(number)
                if export is None or (loaded := self._load(number, export)) is None:
                    raise HTTPException(404, f"Servable not found for request: Specific({self.name}, {number})")
                self.older = dict([*self.older.items(), (number, loaded)][-MOST_OLDER:])
            return self.older[number]

    def watch(self, stop: threading.Event) -> None:
        while not stop.wait(LOOK_SECONDS):
            try:
                self.refresh()
            except OSError:  # the folder is away for a moment; what is loaded goes on serving
                continue

    def refresh(self) -> None:
        """Serve the highest version that loads. A number may come again, in a folder that was emptied."""
        exports = self._exports()
        self.older = {
            number: one for number, one in self.older.items() if number in exports and one.is_at(exports[number])
        }
        for number, export in reversed(exports.items()):
            if number == self.current.number and self.current.is_at(export):
                return
            if loaded := self._load(number, export):
                self.current = loaded
                progress.say(f"Serving version {number}, on {loaded.model.engine}.")
                return

    def _load(self, number: int, export: Path) -> Version | None:
        # One that is copied here by hand is incomplete at first, so it is tried again whenever its files change.
        files = sorted((str(path), path.stat().st_size, path.stat().st_mtime_ns) for path in export.rglob("*"))
        if number in self.failures and self._tried[number] == files:
            return None
        try:
            loaded = Version(number, export, self.engine)
        except Exception as error:  # TensorFlow raises many kinds, and none may stop the server
            self._tried[number], self.failures = files, self.failures | {number: "it cannot be loaded"}
            progress.say(f"Version {number} cannot be loaded, and is passed over: {error}", "red")
            return None
        self.failures = {other: cause for other, cause in self.failures.items() if other != number}
        return loaded

    def _exports(self) -> dict[int, Path]:
        return {1: self.path} if (self.path / MANIFEST).is_file() else ServingFolder(self.path).exports()
