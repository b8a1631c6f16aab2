"""Reading and writing videos, with the `video` extra."""

from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path
from typing import Any

from PIL import Image

from convpipe.components.errors import Unreadable

SUFFIXES = frozenset({".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".mpg", ".mpeg", ".wmv"})
# Named, so that a playlist in disguise cannot make FFmpeg open other files or addresses.
CONTAINERS = "mov,mp4,avi,matroska,webm,mpeg,mpegts,mpegvideo,asf"
TICK = Fraction(1, 1000)


def _library() -> Any:
    try:
        import av
    except ImportError as error:
        raise Unreadable("videos need the `video` extra; in convpipe's folder, pip install '.[video]'") from error
    return av


def frames(path: Path) -> Iterator[tuple[float, Image.Image]]:
    """Each frame, upright, with its time in seconds."""
    av = _library()
    try:
        with (
            path.open("rb") as stream,
            av.open(stream, "r", container_options={"format_whitelist": CONTAINERS}) as video,
        ):
            if not video.streams.video:
                raise Unreadable("it holds no video")
            rate = video.streams.video[0].guessed_rate or 25
            for number, frame in enumerate(video.decode(video=0)):
                time = number / rate if frame.time is None else frame.time
                yield float(time), frame.to_image().rotate(frame.rotation, expand=True)
    except (av.FFmpegError, OSError) as error:
        raise Unreadable(f"it cannot be read as a video ({error.strerror})") from error


class VideoWriter:
    """H.264 in MP4, with each frame at its own time, and without sound."""

    def __init__(self, path: Path, size: tuple[int, int]) -> None:
        self._av, self._last = _library(), -1
        self._file = path.open("wb")
        self._video = self._av.open(self._file, "w", "mp4")
        self._stream = self._video.add_stream("libx264", options={"preset": "veryfast"})
        self._stream.width, self._stream.height = (side + side % 2 for side in size)  # H.264 needs even sides
        self._stream.pix_fmt, self._stream.codec_context.time_base = "yuv420p", TICK

    def write(self, picture: Image.Image, time: float) -> None:
        frame = self._av.VideoFrame.from_image(picture.crop((0, 0, self._stream.width, self._stream.height)))
        self._last = max(self._last + 1, round(time / TICK))
        frame.pts, frame.time_base = self._last, TICK
        self._video.mux(self._stream.encode(frame))

    def close(self) -> None:
        self._video.mux(self._stream.encode())
        self._video.close()
        self._file.close()
