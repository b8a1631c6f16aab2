"""Writing files so that a reader never sees half of one, and records as JSON."""

import gc
import gzip
import os
import shutil
import uuid
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from io import BufferedIOBase
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any, TypeVar, cast, get_type_hints

from pydantic import TypeAdapter, ValidationError

from convpipe.components.errors import Damaged, InputError

T = TypeVar("T")
ITEMS_PER_LINE = 20_000


@contextmanager
def replacing(path: Path, private: bool = False) -> Iterator[IO[bytes]]:
    """A stream whose content appears at `path` whole, or not at all."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        draft.touch(0o600 if private else 0o666)
        with draft.open("wb") as stream:
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def require_writable(folder: Path) -> None:
    """Make it, and fail now rather than after the work."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        TemporaryFile(dir=folder).close()
    except OSError as error:
        raise InputError(f"{folder}: nothing can be written there ({error.strerror}). Choose another place.") from error


def publish(draft: Path, folder: Path) -> None:
    """Give a finished folder its name. It is on the disk first, so that a power cut cannot leave it hollow."""
    for path in draft.rglob("*"):
        if path.is_file():
            with path.open("r+b") as stream:
                os.fsync(stream.fileno())
    draft.rename(folder)


def remove_folder(folder: Path) -> None:
    """It loses its name first, so that nobody finds half of it."""
    doomed = folder.with_name(".removed")
    shutil.rmtree(doomed, ignore_errors=True)
    shutil.rmtree(folder.rename(doomed))


@cache
def _adapter(type_: Any) -> TypeAdapter[Any]:
    return TypeAdapter(type_)


def to_json(value: Any, type_: Any = None, indent: int | None = None, defaults: bool = True) -> bytes:
    adapter = _adapter(cast(Any, type_ or type(value)))
    return adapter.dump_json(value, indent=indent, by_alias=True, exclude_defaults=not defaults)


def write_json(path: Path, value: Any, type_: Any = None, indent: int | None = None) -> None:
    write_packed(path, to_json(value, type_, indent))


def write_packed(path: Path, data: bytes) -> None:
    """Compressed, if the name ends in .gz."""
    with replacing(path) as stream:
        stream.write(compressed(data) if path.suffix == ".gz" else data)


def compressed(data: bytes) -> bytes:
    return gzip.compress(data, 1, mtime=0)


def from_json(data: bytes, type_: type[T]) -> T:
    with _without_collection():
        return cast(T, _adapter(cast(Any, type_)).validate_json(data))


def read_json(path: Path, type_: type[T]) -> T:
    with _opened(path) as stream:
        return from_json(stream.read(), type_)


def to_json_lines(value: Any, name: str) -> Iterator[bytes]:
    """A dataclass with one long list, as several lines that each have a part of the list. The first has all else.

    Parsing takes several times the memory of its result, so a million items are not parsed at once.
    """
    items = getattr(value, name)
    yield to_json(replace(value, **{name: items[:ITEMS_PER_LINE]}))
    for start in range(ITEMS_PER_LINE, len(items), ITEMS_PER_LINE):
        yield b"\n" + to_json(items[start : start + ITEMS_PER_LINE], get_type_hints(type(value))[name])


def read_json_lines(path: Path, type_: type[T], name: str | None) -> T:
    """What `to_json_lines` gave. Without the list's name, only the first line is read."""
    with _opened(path) as stream, _without_collection():
        value = from_json(stream.readline(), type_)
        if name:
            for line in stream:
                getattr(value, name).extend(from_json(line, get_type_hints(type_)[name]))
        return value


@contextmanager
def _opened(path: Path) -> Iterator[BufferedIOBase]:
    try:
        with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as stream:
            yield stream
    except (FileNotFoundError, EOFError, gzip.BadGzipFile, zlib.error, ValidationError) as error:
        raise Damaged(path) from error


def read_cache(path: Path, type_: type[T]) -> T | None:
    """For a file that can be made again: None if it is missing or damaged."""
    try:
        return read_json(path, type_)
    except Damaged:
        return None


def stamp(path: Path) -> str:
    """A text that changes whenever the file is written to."""
    status = path.stat()
    return f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"


@contextmanager
def _without_collection() -> Iterator[None]:
    """An index is a million small objects without cycles; the collector would walk them again and again."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


def workspace_path(given: str | os.PathLike[str] | None) -> Path:
    return Path(given or os.environ.get("CONVPIPE_WORKSPACE") or "convpipe-workspace").expanduser().resolve()


def as_text(cell: object) -> object:
    """A spreadsheet would run a cell that starts as a formula does."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(("=", "+", "-", "@", "\t", "\r")) else cell
