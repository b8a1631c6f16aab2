"""Encoded images to upright 8-bit RGB, with Pillow."""

import io
import struct
import warnings
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image, UnidentifiedImageError

from convpipe.components.errors import InputError, Unreadable

MAX_PIXELS = 170_000_000
MAX_BYTES = 512 * 2**20
TOO_MANY_BYTES = f"it is larger than {MAX_BYTES >> 20} MiB"
# Named, so that a file's content cannot select a decoder that runs a program (EPS starts Ghostscript).
FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "GIF", "TIFF", "PPM", "AVIF")
# HEIC cannot be read. It is listed so that such photos are reported, not passed over.
SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".webp", ".bmp", ".gif", ".tif", ".tiff", ".avif"}
    | {".pgm", ".ppm", ".pbm", ".pnm", ".heic", ".heif"}
)
LUMA = np.array([0.299, 0.587, 0.114], np.float32)
ORIENTATION_TAG = 0x0112
UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}

warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)  # MAX_PIXELS is the limit
warnings.filterwarnings("ignore", "Palette images with Transparency")  # alpha is dropped on purpose


class Decoded(NamedTuple):
    image: Image.Image
    width: int  # of the upright original, even where `image` came smaller
    height: int
    orientation: int


def read_file(path: Path) -> bytes:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise Unreadable(TOO_MANY_BYTES)
        return path.read_bytes()
    except OSError as error:
        raise Unreadable(f"it cannot be opened ({error.strerror})") from error


def open_image(path: Path, most_side: int) -> Image.Image:
    """A file that the user named, shrunk to that long side."""
    try:
        decoded = decode_with_facts(read_file(path), 2 * most_side)
    except Unreadable as error:
        raise InputError(f"{path}: {error}. Check the file.") from error
    scale = min(1, most_side / max(decoded.width, decoded.height))
    size = max(1, round(decoded.width * scale)), max(1, round(decoded.height * scale))
    return decoded.image.resize(size, Image.Resampling.LANCZOS)


def decode(data: bytes, at_least: int | None = None) -> Image.Image:
    """The first frame, upright, as RGB. With `at_least`, a JPEG may come smaller, down to that many px a side."""
    return decode_with_facts(data, at_least).image


def decode_with_facts(data: bytes, at_least: int | None = None) -> Decoded:
    too_large = f"it has more than {MAX_PIXELS:,} pixels"
    try:
        image = Image.open(io.BytesIO(data), formats=FORMATS)
        width, height = image.size
        if width * height > MAX_PIXELS:
            raise Unreadable(too_large)
        if at_least:
            image.draft(None, (at_least, at_least))
        upright, orientation = upright_rgb(image), orientation_of(image)
        return Decoded(upright, *((height, width) if 5 <= orientation <= 8 else (width, height)), orientation)
    except UnidentifiedImageError as error:
        cause = "it is not a JPEG, PNG, WebP, BMP, GIF, TIFF, PNM or AVIF image" if data else "the file is empty"
        raise Unreadable(cause) from error
    except Image.DecompressionBombError as error:
        raise Unreadable(too_large) from error
    except Unreadable:
        raise
    except (OSError, SyntaxError, ValueError, EOFError, RuntimeError, struct.error) as error:
        raise Unreadable(f"the image is damaged ({error})") from error


def upright_rgb(image: Image.Image) -> Image.Image:
    image.load()
    turn = UPRIGHT.get(orientation_of(image))
    rgb = _eight_bit(image).convert("RGB")
    rgb.info = {}  # or a later save would carry the orientation that is applied here
    return rgb if turn is None else rgb.transpose(turn)


def orientation_of(image: Image.Image) -> int:
    """The EXIF tag alone, as browsers and the export read it; `getexif` also looks in XMP. TIFFs load upright."""
    exif = Image.Exif()
    try:
        exif.load(image.info.get("exif", b""))
        return int(exif.get(ORIENTATION_TAG, 1))
    except (SyntaxError, ValueError, TypeError, struct.error):  # damaged metadata does not spoil the pixels
        return 1


def _eight_bit(image: Image.Image) -> Image.Image:
    if image.mode == "F":
        raise Unreadable("its pixels are floating-point numbers of unknown range, not 8 or 16 bits")
    if not image.mode.startswith("I"):
        return image
    values = np.asarray(image)  # `convert` would clip these to 255
    if values.min() < 0 or values.max() > 0xFFFF:
        raise Unreadable("its pixels are signed or have more than 16 bits")
    return Image.fromarray((values >> 8).astype(np.uint8))


def encode(image: Image.Image, file_format: str = "PNG") -> bytes:
    buffer = io.BytesIO()
    image.save(
        buffer, file_format, **({"quality": 95, "subsampling": 0} if file_format == "JPEG" else {"compress_level": 1})
    )
    return buffer.getvalue()
