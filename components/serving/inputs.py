"""The things that a model can be asked about."""

import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from components.data.signal_text import unlabelled_signals
from components.errors import InputError, Unreadable
from components.inputs.kind import Kind
from components.ops import arrays, images
from components.serving import video

Input = str | os.PathLike[str] | bytes | Image.Image | np.ndarray


@dataclass(frozen=True)
class Opened:
    """One input, decoded only when asked for."""

    origin: dict[str, Any]  # how its result starts: the path if it has one, a video's frame and time, a text's line
    load: Callable[[], np.ndarray]
    name: str = ""  # its path inside the folder that was given

    def attempt(self) -> tuple[np.ndarray | None, str | None]:
        """The values, or else the cause."""
        try:
            return self.load(), None
        except Unreadable as error:
            return None, str(error)

    def values(self) -> np.ndarray:
        values, error = self.attempt()
        if values is None:
            raise InputError(f"{self.origin['path'] or 'The input'}: {error}.")
        return values


def open_all(inputs: Input | Iterable[Input], kind: Kind) -> Iterator[Opened]:
    if isinstance(inputs, str | os.PathLike):
        yield from _open_path(Path(inputs).expanduser(), kind)
    elif isinstance(inputs, bytes):
        yield Opened({"path": None}, partial(kind.decode, inputs))
    elif isinstance(inputs, Image.Image | np.ndarray):
        yield from _each({"path": None}, "", lambda: kind.accept(inputs))
    elif isinstance(inputs, Iterable):
        for one in inputs:
            yield from open_all(one, kind)
    else:
        raise InputError(f"Expected a path, bytes, a Pillow image or an array, but got {type(inputs).__name__}.")


def _open_path(path: Path, kind: Kind) -> Iterator[Opened]:
    if not path.is_dir():
        yield from _open_file(path, path.name, kind)
        return
    names = kind.files_in(path)
    if not names:
        yield Opened({"path": str(path)}, partial(_fail, Unreadable(f"the folder holds no {kind.name}s")))
    for name in names:
        yield from _open_file(path / name, name, kind)


def _open_file(path: Path, name: str, kind: Kind) -> Iterator[Opened]:
    origin: dict[str, Any] = {"path": str(path)}
    suffix = path.suffix.lower()
    try:
        if kind.name == "image" and suffix in video.SUFFIXES:
            for number, (time, frame) in enumerate(video.frames(path)):
                yield Opened(origin | {"frame": number, "time": round(time, 3)}, partial(np.asarray, frame), name)
        elif kind.name == "image":
            yield Opened(origin, lambda: kind.decode(images.read_file(path)), name)
        elif suffix in kind.suffixes - {".npy"}:
            for line, values in unlabelled_signals(path, kind.size[0]):
                yield Opened(origin | {"line": line}, partial(kind.decode, arrays.encode(values)), name)
        else:
            yield from _each(origin, name, lambda: kind.accept(arrays.decode(images.read_file(path))))
    except (Unreadable, InputError) as error:
        yield Opened(origin, partial(_fail, Unreadable(str(error))), name)


def _each(origin: dict[str, Any], name: str, load: Callable[[], list[np.ndarray]]) -> Iterator[Opened]:
    try:
        found = load()
    except Unreadable as error:
        yield Opened(origin, partial(_fail, error), name)
        return
    for row, values in enumerate(found):
        yield Opened(origin | ({"row": row} if name and len(found) > 1 else {}), partial(np.asarray, values), name)


def _fail(error: Exception) -> np.ndarray:
    raise error
