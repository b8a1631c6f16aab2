"""A gallery: one zip file with names, embeddings, and a copy of the exports that made them. It holds no photo.

With the exports inside, no push, rollback or clean-up can break it or mix embeddings of two models.
"""

import json
import unicodedata
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import BadZipFile, ZipFile

import numpy as np

from convpipe.components.errors import InputError, suggest
from convpipe.components.files import replacing, require_writable, to_json
from convpipe.components.inference.manifest import MANIFEST, Manifest, without_identities
from convpipe.components.locks import file_lock
from convpipe.components.tasks.face.commands.recogniser import ROLES
from convpipe.components.tasks.face.prediction import Match

FORMAT_VERSION = 1
CONTENTS, EMBEDDINGS = "gallery.json", "embeddings.npy"
PINNED = ("saved_model.pb", "variables/*", "*.keras")
MOST_BYTES = 2**32


@dataclass
class Gallery:
    exports: dict[str, Path]  # by role
    names: list[str]  # of each embedding
    embeddings: np.ndarray

    def name_for(self, given: str) -> str:
        """The enrolled spelling of a name, if there is one. Letter case and spacing make no new person."""
        name = " ".join(unicodedata.normalize("NFC", given).split())
        if not name or not name.isprintable():
            raise InputError(f"{given!r} cannot be a person's name. Give one in printable characters.")
        return next((known for known in self.names if known.casefold() == name.casefold()), name)

    def enrol(self, name: str, embedding: np.ndarray) -> None:
        """The same photo again changes nothing."""
        twins = {self.names[n] for n in np.flatnonzero(self.embeddings @ embedding > 1 - 1e-6)} if self.names else set()
        if twins - {name}:
            raise InputError(f"That photo is enrolled as '{min(twins)}'. Remove that person first, or give another.")
        if not twins:
            self.embeddings = np.vstack([self.embeddings.reshape(-1, len(embedding)), embedding])
            self.names.append(name)

    def remove(self, name: str) -> None:
        if name not in self.names:
            raise InputError(f"'{name}' is not enrolled. {suggest(name, list(dict.fromkeys(self.names))[:50])}")
        self.embeddings = self.embeddings[np.array(self.names) != name]
        self.names = [other for other in self.names if other != name]

    def match(self, embedding: np.ndarray, threshold: float) -> Match:
        similarities = self.embeddings @ embedding if self.names else np.array([-1.0])
        name = self.names[int(similarities.argmax())] if similarities.max() >= threshold else None
        return {"name": name, "similarity": float(similarities.max()), "threshold": threshold}

    def check_made_by(self, exports: Mapping[str, Path]) -> None:
        for role, export in exports.items():
            if role not in self.exports or Manifest.load(export).model_id != Manifest.load(self.exports[role]).model_id:
                raise InputError(
                    f"--{role} {export}: the gallery was not made with it, and embeddings of two models cannot be "
                    f"compared. Leave --{role} out to use the gallery's own, or enrol everyone in a new gallery."
                )


@contextmanager
def reading(path: Path) -> Iterator[Gallery]:
    with TemporaryDirectory() as scratch:
        try:
            with ZipFile(path) as archive:
                contents = json.loads(archive.read(CONTENTS))
                if (version := contents["format_version"]) > FORMAT_VERSION:
                    raise InputError(f"{path}: written by a later convpipe (format {version}). Upgrade convpipe.")
                if sum(member.file_size for member in archive.infolist()) > MOST_BYTES:
                    raise InputError(f"{path}: it unpacks to more than {MOST_BYTES >> 30} GiB, which no gallery does.")
                archive.extractall(scratch)
            exports = {role: Path(scratch, role) for role in ROLES if Path(scratch, role).is_dir()}
            gallery = Gallery(exports, contents["names"], np.load(Path(scratch, EMBEDDINGS)))
        except (FileNotFoundError, IsADirectoryError, PermissionError) as error:
            raise InputError(
                f"{path}: it cannot be opened ({error.strerror}). `faces enroll` makes a gallery."
            ) from error
        except (BadZipFile, KeyError) as error:
            raise InputError(f"{path}: it is not a convpipe gallery, or is damaged. Give another file.") from error
        yield gallery


@contextmanager
def editing(path: Path, exports: Mapping[str, Path]) -> Iterator[Gallery]:
    """One editor at a time. With `exports`, a missing gallery is made. Nothing is written if the block raises."""
    path = path.resolve()
    if not path.exists() and "model" not in exports:
        raise InputError(f"{path}: there is no such gallery. `faces enroll` makes one.")
    require_writable(path.parent)
    with file_lock(path.with_name(f".{path.name}.lock")):
        if not path.exists():
            yield (gallery := Gallery(dict(exports), [], np.zeros((0, 0), np.float32)))
            _write(gallery, path)
            return
        with reading(path) as gallery:
            gallery.check_made_by(exports)
            yield gallery
            _write(gallery, path)


def _write(gallery: Gallery, path: Path) -> None:
    with replacing(path, private=True) as stream, ZipFile(stream, "w") as archive:
        archive.writestr(CONTENTS, json.dumps({"format_version": FORMAT_VERSION, "names": gallery.names}))
        with archive.open(EMBEDDINGS, "w", force_zip64=True) as member:
            np.save(member, gallery.embeddings, allow_pickle=False)
        for role, export in gallery.exports.items():
            for file in (file for pattern in PINNED for file in sorted(export.glob(pattern))):
                archive.write(file, f"{role}/{file.relative_to(export).as_posix()}")
            archive.writestr(f"{role}/{MANIFEST.as_posix()}", to_json(without_identities(Manifest.load(export))))
