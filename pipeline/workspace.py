"""The folder that holds everything runs make. Plain files are the only record."""

import os
from dataclasses import dataclass
from pathlib import Path

from components.data.packs import Packs
from components.data.source import WORKSPACE_MARKER
from components.errors import InputError
from components.files import read_json, write_json

FORMAT_VERSION = 1
DEFAULT = "convpipe-workspace"


@dataclass(frozen=True)
class Workspace:
    root: Path

    @classmethod
    def open(cls, path: str | os.PathLike[str] | None) -> "Workspace":
        """Nothing is created yet, so that a mistyped command leaves no trace."""
        root = Path(path or os.environ.get("CONVPIPE_WORKSPACE") or DEFAULT).expanduser().resolve()
        if (root / WORKSPACE_MARKER).is_file():
            version = read_json(root / WORKSPACE_MARKER, dict[str, int])["format_version"]
            if version > FORMAT_VERSION:
                raise InputError(f"{root}: written by a later convpipe (workspace format {version}). Upgrade convpipe.")
        return cls(root)

    def create(self) -> None:
        try:
            if not self.root.exists():
                self.root.mkdir(parents=True, exist_ok=True)
                (self.root / ".gitignore").write_text("*\n")
            if not (self.root / WORKSPACE_MARKER).exists():
                write_json(self.root / WORKSPACE_MARKER, {"format_version": FORMAT_VERSION})
        except (FileExistsError, NotADirectoryError, PermissionError) as error:
            raise InputError(
                f"{self.root}: no workspace can be made here ({error.strerror}). Choose another."
            ) from error

    @property
    def packs(self) -> Packs:
        return Packs(self.root / "packs")

    @property
    def runs(self) -> Path:
        return self.root / "runs"

    def artifact(self, stage: str, key: str) -> Path:
        return self.root / "artifacts" / stage / key
