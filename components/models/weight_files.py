"""Finding a file of pretrained weights: in the folder that CONVPIPE_WEIGHTS names, or else by a download."""

import bz2
import hashlib
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from urllib.request import urlopen

from platformdirs import user_cache_path

from convpipe.components.errors import InputError
from convpipe.components.files import write_packed

VARIABLE = "CONVPIPE_WEIGHTS"
HUB_FILE = "model.safetensors"


@dataclass(frozen=True)
class WeightFile:
    """On the Hugging Face Hub, or at the URL of its bzip2 form."""

    source: str
    name: str = HUB_FILE
    revision: str = "main"
    size: int | None = None
    sha256: str | None = None  # None: it is not pinned, and is never taken from a folder

    def is_content(self, data: bytes) -> bool:
        return self.sha256 in (None, hashlib.sha256(data).hexdigest())


def fetch(file: WeightFile, other_forms: Sequence[WeightFile] = (), offline: bool = False, remedy: str = "") -> Path:
    """The path of `file`, or of one of its other forms, which only a folder can hold."""
    if found := next(filter(None, map(_in_folder, [file, *other_forms])), None):
        return found
    try:
        return _from_url(file, offline) if "://" in file.source else _from_hub(file, offline)
    except InputError:
        raise
    except Exception as error:  # the clients let their HTTP library's errors through
        place = file.source if "://" in file.source else f"huggingface.co/{file.source}"
        raise InputError(
            f"The pretrained weights could not be downloaded from {place} ({type(error).__name__}). Check the "
            f"connection; or fetch {file.name} on another machine, into a folder that {VARIABLE} names{remedy}."
        ) from error


def _in_folder(file: WeightFile) -> Path | None:
    """It is known by its content, since many such files have one name."""
    if not (named := os.environ.get(VARIABLE)) or not file.sha256:
        return None
    if not (folder := Path(named).expanduser()).is_dir():
        raise InputError(f"{VARIABLE}: {folder} is no folder. Name the one that holds the weights.")
    paths = [path for path in sorted(folder.rglob("*")) if path.is_file()]
    likely = [path for path in paths if path.stat().st_size == file.size or path.name == file.name != HUB_FILE]
    if found := next((path for path in likely if file.is_content(path.read_bytes())), None):
        return found
    if likely:
        raise InputError(f"{likely[0]}: its SHA-256 is not {file.sha256}. Download it again.")
    packed = next((path for path in paths if path.name == f"{file.name}.bz2"), None)
    return packed and _unpacked(file, packed.read_bytes(), str(packed))


def _from_hub(file: WeightFile, offline: bool) -> Path:
    from huggingface_hub import hf_hub_download

    path = Path(hf_hub_download(file.source, file.name, revision=file.revision, local_files_only=offline))
    if file.revision == "main" and not file.is_content(path.read_bytes()):
        raise InputError(f"{path}: its SHA-256 is not {file.sha256}, so it is not used. Delete it, and try again.")
    return path


def _from_url(file: WeightFile, offline: bool) -> Path:
    if (path := _cached(file)).exists() and file.is_content(path.read_bytes()):
        return path
    if offline:
        raise FileNotFoundError(path)
    with urlopen(file.source, timeout=60) as response:
        return _unpacked(file, response.read((file.size or 0) + 2**20), file.source)


def _unpacked(file: WeightFile, packed: bytes, origin: str) -> Path:
    try:
        data = bz2.BZ2Decompressor().decompress(packed, (file.size or 0) + 1)
    except OSError:
        data = b""
    if not file.is_content(data):
        raise InputError(f"{origin}: unpacked, its SHA-256 is not {file.sha256}, so it is not used. Download it again.")
    write_packed(_cached(file), data)
    return _cached(file)


def _cached(file: WeightFile) -> Path:
    return user_cache_path("convpipe") / "weights" / file.name
