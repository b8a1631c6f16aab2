"""The things that a model can be asked about."""

import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from components.data.source import is_image, walk
from components.errors import InputError
from components.ops import images
from components.serving import video

Input = str | os.PathLike[str] | bytes | Image.Image | np.ndarray


@dataclass(frozen=True)
class Opened:
    """One image, decoded only when asked for."""

    origin: dict[str, Any]  # how its result starts: the path if it has one, and a video's frame and time
    load: Callable[[], Image.Image]
    name: str = ""  # its path inside the folder that was given

    def attempt(self) -> tuple[Image.Image | None, str | None]:
        """The picture, or else the cause."""
        try:
            return self.load(), None
        except images.UnreadableImage as error:
            return None, str(error)

    def picture(self) -> Image.Image:
        picture, error = self.attempt()
        if picture is None:
            raise InputError(f"{self.origin['path'] or 'The image'}: {error}.")
        return picture


def open_all(inputs: Input | Iterable[Input]) -> Iterator[Opened]:
    if isinstance(inputs, str | os.PathLike):
        yield from _open_path(Path(inputs).expanduser())
    elif isinstance(inputs, bytes):
        yield Opened({"path": None}, partial(images.decode, inputs))
    elif isinstance(inputs, Image.Image):
        yield Opened({"path": None}, partial(images.upright_rgb, inputs))
    elif isinstance(inputs, np.ndarray) and inputs.ndim != 4:
        yield Opened({"path": None}, partial(images.upright_rgb, _from_array(inputs)))
    elif isinstance(inputs, Iterable):
        for one in inputs:
            yield from open_all(one)
    else:
        raise InputError(f"Expected a path, bytes, a Pillow image or an array, but got {type(inputs).__name__}.")


def _open_path(path: Path) -> Iterator[Opened]:
    if path.suffix.lower() in video.SUFFIXES and not path.is_dir():
        yield from _open_video(path)
        return
    if not path.is_dir():
        yield Opened({"path": str(path)}, partial(_read, path), path.name)
        return
    names = [name for name in walk(path) if is_image(name)]
    if not names:
        yield Opened({"path": str(path)}, partial(_fail, images.UnreadableImage("the folder holds no images")))
    for name in names:
        yield Opened({"path": str(path / name)}, partial(_read, path / name), name)


def _open_video(path: Path) -> Iterator[Opened]:
    try:
        for number, (time, frame) in enumerate(video.frames(path)):
            yield Opened({"path": str(path), "frame": number, "time": round(time, 3)}, frame.copy, path.name)
    except images.UnreadableImage as error:
        yield Opened({"path": str(path)}, partial(_fail, error), path.name)


def _fail(error: Exception) -> Image.Image:
    raise error


def _read(path: Path) -> Image.Image:
    return images.decode(images.read_file(path))


def _from_array(array: np.ndarray) -> Image.Image:
    is_picture = array.size and (array.ndim == 2 or (array.ndim == 3 and array.shape[2] in (1, 3, 4)))
    if array.dtype != np.uint8 or not is_picture:
        raise InputError(
            f"Expected a uint8 array of [height, width] or [height, width, 3] in RGB order, "
            f"but got {array.dtype} {list(array.shape)}."
        )
    return Image.fromarray(array[..., 0] if array.shape[2:] == (1,) else array)
