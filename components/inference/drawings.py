"""Where a command writes a picture for each input."""

from collections.abc import Sequence
from pathlib import Path

from PIL import Image

from convpipe.components.errors import InputError
from convpipe.components.files import require_writable
from convpipe.components.inference.inputs import LazyInput
from convpipe.components.ops.video import VideoWriter


class Drawings:
    """Pictures are named as their inputs, and never replace a file."""

    def __init__(self, folder: Path, inputs: Sequence[Path], lossless: bool = False) -> None:
        self.folder, self._kept_suffixes = folder, () if lossless else (".jpg", ".jpeg")
        self._video: VideoWriter | None = None
        for path in inputs:
            if path.is_dir() and folder.resolve().is_relative_to(path.resolve()):
                raise InputError(f"{folder}: it lies in the input folder {path}. Choose a folder outside it.")
        require_writable(folder)

    def save(self, item: LazyInput, picture: Image.Image) -> Path:
        if "frame" not in item.origin:
            suffix = Path(item.name).suffix
            path = self._free(item.name, suffix if suffix.lower() in self._kept_suffixes else ".png")
            picture.save(path, quality=92, compress_level=3)
            return path
        if self._video is None or item.origin["frame"] == 0:
            self.close()
            self._video_path = self._free(item.name, ".mp4")
            self._video = VideoWriter(self._video_path, picture.size)
        self._video.write(picture.convert("RGB"), item.origin["time"])
        return self._video_path

    def close(self) -> None:
        if self._video:
            self._video.close()
            self._video = None

    def _free(self, name: str, suffix: str) -> Path:
        path = first = (self.folder / name).with_suffix(suffix)
        path.parent.mkdir(parents=True, exist_ok=True)
        number = 1
        while path.exists():
            number += 1
            path = first.with_stem(f"{first.stem}-{number}")
        return path
