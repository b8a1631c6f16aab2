"""The folder that holds everything runs make. Plain files are the only record."""

import os
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from filelock import BaseFileLock, Timeout

from convpipe.components.data.secrets import SECRETS, Secrets
from convpipe.components.data.source import WORKSPACE_MARKER
from convpipe.components.data.storage.features import FeatureStore
from convpipe.components.data.storage.packs import Packs
from convpipe.components.errors import ConvpipeError, Damaged, InputError
from convpipe.components.files import read_cache, workspace_path, write_json
from convpipe.components.locks import file_lock

FORMAT_VERSION = 1


class Busy(ConvpipeError):
    """Another process is at work here."""


@dataclass(frozen=True)
class Workspace:
    """From `create` to the end of its `with` block it counts as in use, and nothing is removed from it."""

    root: Path
    _held: ExitStack = field(default_factory=ExitStack, compare=False, repr=False)

    def __enter__(self) -> "Workspace":
        return self

    def __exit__(self, *_: object) -> None:
        self._held.close()

    @classmethod
    def open(cls, path: str | os.PathLike[str] | None) -> "Workspace":
        """Nothing is created yet, so that a mistyped command leaves no trace."""
        root = workspace_path(path)
        if (root / WORKSPACE_MARKER).is_file():
            version = (read_cache(root / WORKSPACE_MARKER, dict[str, int]) or {}).get("format_version")
            if version is None:
                raise Damaged(root / WORKSPACE_MARKER, "Delete it; the next run writes it again, and nothing is lost.")
            if version > FORMAT_VERSION:
                raise InputError(f"{root}: written by a later convpipe (workspace format {version}). Upgrade convpipe.")
        return cls(root)

    @staticmethod
    def around(path: Path) -> Path | None:
        """The workspace that a path lies in."""
        return next((folder for folder in path.resolve().parents if (folder / WORKSPACE_MARKER).is_file()), None)

    def create(self) -> None:
        try:
            if not self.root.exists():
                self.root.mkdir(parents=True, exist_ok=True)
                (self.root / ".gitignore").write_text("*\n")
            if not self.exists:
                write_json(self.root / WORKSPACE_MARKER, {"format_version": FORMAT_VERSION})
            with self.lock("everything"):
                own = self.lock(f"use-{uuid.uuid4().hex}")
                self._held.callback(Path(own.lock_file).unlink, missing_ok=True)
                self._held.enter_context(own)
        except (FileExistsError, NotADirectoryError, PermissionError) as error:
            raise InputError(
                f"{self.root}: no workspace can be made here ({error.strerror}). Choose another."
            ) from error

    @contextmanager
    def alone(self) -> Iterator[None]:
        """Nobody else is using it, and nobody can start to."""
        with self.lock("everything"):
            for path in (self.root / "locks").glob("use-*"):
                try:
                    with file_lock(path, waits=False):
                        pass
                except Timeout as error:
                    raise Busy(f"{self.root}: a run is using it. Try again when that has ended.") from error
                path.unlink(missing_ok=True)
            yield

    def lock(self, name: str, waits: bool = True) -> BaseFileLock:
        return file_lock(self.root / "locks" / name, waits)

    @property
    def exists(self) -> bool:
        return (self.root / WORKSPACE_MARKER).exists()

    @property
    def packs(self) -> Packs:
        return Packs(self.root / "packs")

    @property
    def features(self) -> FeatureStore:
        return FeatureStore(self.root / "features")

    @property
    def secrets(self) -> Secrets:
        return Secrets(self.root / SECRETS)

    @property
    def runs(self) -> Path:
        return self.root / "runs"

    def artifact(self, stage: str, key: str) -> Path:
        return self.root / "artifacts" / stage / key
