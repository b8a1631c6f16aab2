"""The features that frozen backbones gave for images, kept from run to run."""

import uuid
import zipfile
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from convpipe.components.files import replacing

FORMAT_VERSION = 1


@dataclass(frozen=True)
class FeatureStore:
    root: Path

    def load(self, key: str) -> dict[str, np.ndarray]:
        """By content id. `key` names all that the features depend on."""
        found: dict[str, np.ndarray] = {}
        for path in sorted(self._folder(key).glob("*.npz")):
            # One that is damaged is computed again.
            with (
                suppress(OSError, ValueError, EOFError, KeyError, NotImplementedError, zipfile.BadZipFile),
                np.load(path) as stored,
            ):
                found |= zip(stored["ids"].tolist(), stored["values"], strict=True)
        if found:
            self._folder(key).touch()
        return found

    def add(self, key: str, features: Mapping[str, np.ndarray]) -> None:
        with replacing(self._folder(key) / f"{uuid.uuid4().hex}.npz") as stream:
            np.savez(stream, ids=list(features), values=np.stack(list(features.values())))

    def unused_since(self, time: float) -> list[Path]:
        return [folder for folder in self.root.glob(f"v{FORMAT_VERSION}-*") if folder.stat().st_mtime < time]

    def _folder(self, key: str) -> Path:
        return self.root / f"v{FORMAT_VERSION}-{key}"
