"""Unpacking a zip or tar of a data set, within limits, to a folder that is then read as any other."""

import errno
import lzma
import shutil
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO, NamedTuple

from convpipe.components.data.source import is_clutter, walk
from convpipe.components.errors import InputError
from convpipe.components.files import read_cache, remove_folder, stamp, write_json
from convpipe.components.locks import file_lock

SUFFIXES = (".zip", ".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz")
MAX_BYTES = 2**40
MAX_MEMBERS = 5_000_000
MAX_PATH = 1024
STAMPS = ".stamps.json.gz"
# Images hardly compress, so what swells beyond this is no data set.
MAX_SWELLING, ALWAYS_ALLOWED = 200, 2**30


class Member(NamedTuple):
    name: str
    size: int
    open: Callable[[], IO[bytes] | None]


def is_archive(target: str) -> bool:
    return target.lower().endswith(SUFFIXES) and Path(target).is_file()


def unpack(archive: Path, folder: Path) -> Path:
    """Fill `folder`, unless it is as that left it, and give the data's own folder in it."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with file_lock(folder.with_suffix(".lock")):
        if folder.exists() and read_cache(folder / STAMPS, dict[str, str]) != _stamps(folder):
            remove_folder(folder)
        if not folder.exists():
            draft = folder.with_suffix(".partial")
            shutil.rmtree(draft, ignore_errors=True)
            draft.mkdir()
            try:
                _extract(archive, draft)
                write_json(draft / STAMPS, _stamps(draft), dict[str, str])
                draft.rename(folder)
            finally:
                shutil.rmtree(draft, ignore_errors=True)
    top = [path for path in folder.iterdir() if path.name != STAMPS]
    return top[0] if len(top) == 1 and top[0].is_dir() else folder


def _stamps(folder: Path) -> dict[str, str]:
    return {name: stamp(folder / name) for name in walk(folder)}


def _extract(archive: Path, folder: Path) -> None:
    try:
        with _members(archive) as members:
            for member, parts in _checked(members, archive):
                path = folder.joinpath(*parts)
                path.parent.mkdir(parents=True, exist_ok=True)
                if stream := member.open():
                    with stream, path.open("xb") as copy:
                        shutil.copyfileobj(stream, copy)
    except UnicodeDecodeError as error:
        raise InputError(f"{archive}: its file names are not UTF-8. Unpack it, and give the folder.") from error
    except (FileExistsError, NotADirectoryError) as error:
        raise InputError(f"{archive}: two of its files have one name. Unpack it, and give the folder.") from error
    except (
        OSError,
        zipfile.BadZipFile,
        tarfile.TarError,
        zlib.error,
        lzma.LZMAError,
        EOFError,
        RuntimeError,
        KeyError,
    ) as error:
        if getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT):
            raise
        cause = str(error).partition("\n")[0]
        raise InputError(f"{archive}: it cannot be unpacked ({cause}). Fetch it again, or give a folder.") from error


@contextmanager
def _members(archive: Path) -> Iterator[Iterator[Member]]:
    """The archive's files. No link is ever made: a link to another member is read as a copy of it."""
    if archive.suffix.lower() == ".zip":
        # macOS writes UTF-8 names without saying so.
        with zipfile.ZipFile(archive, metadata_encoding="utf-8") as zipped:
            files = (one for one in zipped.infolist() if not one.is_dir())
            yield (Member(one.filename, one.file_size, partial(zipped.open, one)) for one in files)
    else:
        with tarfile.open(archive) as tarred:
            yield (_tar_member(tarred, one) for one in tarred if one.isfile() or one.islnk() or one.issym())


def _tar_member(tarred: tarfile.TarFile, one: tarfile.TarInfo) -> Member:
    size = one.size
    if not one.isfile() and (linked := tarred.extractfile(one)):
        size = linked.seek(0, 2)
    return Member(one.name, size, partial(tarred.extractfile, one))


def _checked(members: Iterator[Member], archive: Path) -> list[tuple[Member, list[str]]]:
    """All members are looked at before one is written, so that a refusal is quick."""
    allowed = min(MAX_BYTES, max(ALWAYS_ALLOWED, MAX_SWELLING * archive.stat().st_size))
    wanted, total = [], 0
    for count, member in enumerate(members, start=1):
        parts = [part for part in member.name.replace("\\", "/").split("/") if part not in ("", ".")]
        if ".." in parts or member.name.startswith(("/", "\\")) or member.name[1:2] == ":":
            raise InputError(
                f"{archive}: the path '{member.name}' leads out of the archive. Pack it with relative paths."
            )
        if len(member.name) > MAX_PATH or any(len(part.encode(errors="replace")) > 255 for part in parts):
            raise InputError(f"{archive}: a path is too long ({MAX_PATH} letters, 255 for one name). Shorten it.")
        total += member.size
        if total > allowed or count > MAX_MEMBERS:
            raise InputError(
                f"{archive}: it unpacks to more than {allowed / 2**30:,.1f} GiB or {MAX_MEMBERS:,} files, "
                "the limit for an archive of its size. Unpack it, and give the folder."
            )
        if parts and not any(map(is_clutter, parts)):
            wanted.append((member, parts))
    return wanted
