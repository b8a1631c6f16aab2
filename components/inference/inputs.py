"""Opening what a user gives to predict on: paths, bytes, Pillow images and arrays."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from convpipe.components.errors import InputError, Unreadable
from convpipe.components.modalities.base import Loader, Modality

Input = str | os.PathLike[str] | bytes | Image.Image | np.ndarray


@dataclass(frozen=True)
class LazyInput:
    """One input, decoded only when asked for."""

    origin: dict[str, Any]  # how its result starts: the path if it has one, a video's frame and time, a text's line
    load: Loader
    modality: Modality
    name: str = ""  # its path inside the folder that was given

    @property
    def title(self) -> str:
        """How its line of text starts."""
        places = (f" {part} {self.origin[part]}" for part in ("frame", "line", "row") if part in self.origin)
        return f"{self.origin['path']}{''.join(places)}"

    def attempt(self) -> tuple[np.ndarray | None, str | None]:
        """The values, or else the cause."""
        try:
            content = self.load()
            return self.modality.decode(content) if isinstance(content, bytes) else content, None
        except Unreadable as error:
            return None, str(error)

    def values(self) -> np.ndarray:
        values, error = self.attempt()
        if values is None:
            raise InputError(f"{self.origin['path'] or 'The input'}: {error}.")
        return values


def open_all(inputs: Input | Iterable[Input], modality: Modality) -> Iterator[LazyInput]:
    if isinstance(inputs, str | os.PathLike):
        yield from _open_path(Path(inputs).expanduser(), modality)
    elif isinstance(inputs, bytes):
        yield LazyInput({"path": None}, partial(bytes, inputs), modality)
    elif isinstance(inputs, Image.Image | np.ndarray):
        yield from _open_object(inputs, modality)
    elif isinstance(inputs, Iterable):
        for one in inputs:
            yield from open_all(one, modality)
    else:
        raise InputError(f"Expected a path, bytes, a Pillow image or an array, but got {type(inputs).__name__}.")


def _open_path(path: Path, modality: Modality) -> Iterator[LazyInput]:
    if not path.is_dir():
        yield from _open_file(path, path.name, modality)
        return
    names = modality.files_in(path)
    if not names:
        yield LazyInput(
            {"path": str(path)}, partial(_fail, Unreadable(f"the folder holds no {modality.name}s")), modality
        )
    for name in names:
        yield from _open_file(path / name, name, modality)


def _open_file(path: Path, name: str, modality: Modality) -> Iterator[LazyInput]:
    origin = {"path": str(path)}
    try:
        for place, load in modality.open(path):
            yield LazyInput(origin | place, load, modality, name)
    except (Unreadable, InputError) as error:
        yield LazyInput(origin, partial(_fail, Unreadable(str(error))), modality, name)


def _open_object(given: Image.Image | np.ndarray, modality: Modality) -> list[LazyInput]:
    try:
        return [LazyInput({"path": None}, partial(np.asarray, values), modality) for values in modality.accept(given)]
    except Unreadable as error:
        return [LazyInput({"path": None}, partial(_fail, error), modality)]


def _fail(error: Exception) -> np.ndarray:
    raise error
