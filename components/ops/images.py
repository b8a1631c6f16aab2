"""Encoded images to upright 8-bit RGB, with Pillow."""

import io
import struct
import warnings
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from cykooz_resizer import FilterType, ResizeAlg, ResizeOptions, Resizer
from pi_heif import register_heif_opener
from PIL import Image, UnidentifiedImageError

from convpipe.components.errors import InputError, Unreadable
from convpipe.components.ops.pixels import Decoding, Levels, eight_bit, opaque_rgb

MAX_PIXELS = 170_000_000
MAX_BYTES = 512 * 2**20
TOO_MANY_BYTES = f"it is larger than {MAX_BYTES >> 20} MiB"
# Named, so that a file's content cannot select a decoder that runs a program (EPS starts Ghostscript).
FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "GIF", "TIFF", "PPM", "AVIF", "HEIF")
SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".webp", ".bmp", ".gif", ".tif", ".tiff", ".avif"}
    | {".pgm", ".ppm", ".pbm", ".pnm", ".heic", ".heif", ".hif"}
)
LUMA = np.array([0.299, 0.587, 0.114], np.float32)
ORIENTATION_TAG, BITS_TAG, PLANAR_TAG = 0x0112, 0x0102, 0x011C
USUAL = Decoding()
DETAIL = 1.5  # a JPEG is decoded at this many times the size that is needed, or more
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
register_heif_opener()


class Decoded(NamedTuple):
    image: Image.Image
    width: int  # of the upright original, even where `image` came smaller
    height: int
    orientation: int
    levels: Levels | None  # its least and greatest value, if it has 16 bits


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


def decode(data: bytes, at_least: int | None = None, decoding: Decoding = USUAL) -> Image.Image:
    """The first frame, upright, as RGB. With `at_least`, a JPEG may come smaller, down to that many px a side."""
    return decode_with_facts(data, at_least, decoding).image


def decode_with_facts(
    data: bytes, at_least: int | None = None, decoding: Decoding = USUAL, strict: bool = False
) -> Decoded:
    """With `strict`, a 16-bit image that would turn blank is refused."""
    too_large = f"it has more than {MAX_PIXELS:,} pixels"
    try:
        image = Image.open(io.BytesIO(data), formats=FORMATS)
        width, height = image.size
        if width * height > MAX_PIXELS:
            raise Unreadable(too_large)
        if at_least:
            image.draft(None, (at_least, at_least))
        upright, levels = upright_rgb(image, decoding, strict, _sixteen_bit_colour(image, data))
        orientation = orientation_of(image)
        return Decoded(upright, *((height, width) if 5 <= orientation <= 8 else (width, height)), orientation, levels)
    except UnidentifiedImageError as error:
        cause = "it is not a JPEG, PNG, WebP, BMP, GIF, TIFF, PNM, AVIF or HEIC image" if data else "the file is empty"
        raise Unreadable(cause) from error
    except Image.DecompressionBombError as error:
        raise Unreadable(too_large) from error
    except Unreadable:
        raise
    except (OSError, SyntaxError, ValueError, EOFError, RuntimeError, struct.error) as error:
        raise Unreadable(f"the image is damaged ({error})") from error


def resize(image: Image.Image, height: int, width: int) -> np.ndarray:
    """An RGB image as [height, width, 3] bytes. It is bilinear with antialiasing, as the export's resizing is."""
    if image.size == (width, height):
        return np.asarray(image)
    resized = Image.new("RGB", (width, height), None)
    Resizer().resize_pil(image, resized, ResizeOptions(ResizeAlg.convolution(FilterType.bilinear)))
    return np.asarray(resized)


def jpeg_size(data: bytes) -> tuple[int, int] | None:
    """The upright height and width, from the header alone. None for any other file."""
    with suppress(OSError, SyntaxError, ValueError, struct.error, Image.DecompressionBombError):
        image = Image.open(io.BytesIO(data), formats=["JPEG"])
        return image.size if 5 <= orientation_of(image) <= 8 else (image.height, image.width)
    return None


def upright_rgb(
    image: Image.Image, decoding: Decoding, strict: bool, deep: np.ndarray | None = None
) -> tuple[Image.Image, Levels | None]:
    """`deep` stands for the image's own pixels."""
    image.load()
    turn, deep = UPRIGHT.get(orientation_of(image)), _sixteen_bit_grey(image) if deep is None else deep
    shallow, levels = (image, None) if deep is None else eight_bit(deep, decoding, strict)
    rgb = opaque_rgb(shallow, decoding)
    rgb.info = {}  # or a later save would carry the orientation that is applied here
    return rgb if turn is None else rgb.transpose(turn), levels


def is_plain(data: bytes) -> bool:
    """Whether an image that can be read has 8 bits and no transparency, so that every `Decoding` gives the same."""
    image = Image.open(io.BytesIO(data), formats=FORMATS)
    return not (image.has_transparency_data or image.mode.startswith("I") or _has_sixteen_bit_colour(image, data))


def orientation_of(image: Image.Image) -> int:
    """The EXIF tag alone, as browsers and the export read it; `getexif` also looks in XMP. TIFFs load upright."""
    exif = Image.Exif()
    try:
        exif.load(image.info.get("exif", b""))
        return int(exif.get(ORIENTATION_TAG, 1))
    except (SyntaxError, ValueError, TypeError, struct.error):  # damaged metadata does not spoil the pixels
        return 1


def _sixteen_bit_grey(image: Image.Image) -> np.ndarray | None:
    if image.mode == "F":
        raise Unreadable("its pixels are floating-point numbers of unknown range, not 8 or 16 bits")
    if not image.mode.startswith("I"):
        return None
    values = np.asarray(image)  # `convert` would clip these to 255
    if values.min() < 0 or values.max() > 0xFFFF:
        raise Unreadable("its pixels are signed or have more than 16 bits")
    return values[..., None]


def _has_sixteen_bit_colour(image: Any, data: bytes) -> bool:
    if image.format == "TIFF":
        return image.mode in ("RGB", "RGBA") and image.tag_v2[BITS_TAG][0] == 16
    if image.format == "PPM":
        return image.mode == "RGB" and data.startswith(b"P6") and image.tile[0].args[-1] == 0xFFFF
    return image.format == "PNG" and data[24] == 16 and (image.mode != "I;16" or image.has_transparency_data)


def _sixteen_bit_colour(image: Any, data: bytes) -> np.ndarray | None:
    """Pillow would keep only the upper 8 bits of these."""
    if not _has_sixteen_bit_colour(image, data):
        return None
    if image.format == "PPM":
        values = np.frombuffer(data, ">u2", image.height * image.width * 3, image.tile[0].offset)
        return values.reshape(image.height, image.width, 3)
    import imagecodecs

    if image.format == "PNG":
        return imagecodecs.png_decode(data)
    values = imagecodecs.tiff_decode(data)
    values = np.moveaxis(values, 0, -1) if image.tag_v2.get(PLANAR_TAG) == 2 else values
    turn = UPRIGHT.get(image.tag_v2.get(ORIENTATION_TAG))
    planes = (Image.fromarray(values[..., channel]) for channel in range(len(image.mode)))
    return np.dstack([np.asarray(plane if turn is None else plane.transpose(turn)) for plane in planes])


def encode(image: Image.Image, file_format: str = "PNG") -> bytes:
    buffer = io.BytesIO()
    image.save(
        buffer, file_format, **({"quality": 95, "subsampling": 0} if file_format == "JPEG" else {"compress_level": 1})
    )
    return buffer.getvalue()
