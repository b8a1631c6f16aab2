"""Encoded images to upright RGB inside a TensorFlow graph. It agrees with `images.decode`, or refuses."""

from collections.abc import Callable
from functools import partial

import tensorflow as tf

from convpipe.components.ops.images import MAX_PIXELS, ORIENTATION_TAG
from convpipe.components.ops.pixels import BIT_DEPTHS, BLANK_IN_LEVELS, BLANK_ON_WHITE, NEARLY_WHITE, Decoding, Levels

REFUSAL = (
    "image_bytes takes JPEG, PNG, still WebP and 24-bit BMP. Send other images as pixels to serving_pixels, "
    "or use `convpipe predict`."
)
# For a chunk at a position: is it the wanted one, where does its content start, where is the next chunk?
Chunk = Callable[[tf.Tensor, tf.Tensor], tuple[tf.Tensor, tf.Tensor, tf.Tensor]]


def decode(data: tf.Tensor, decoding: Decoding) -> tf.Tensor:
    """A scalar string to uint8 [height, width, 3]."""
    is_jpeg, is_png = _has(data, 0, b"\xff\xd8"), _has(data, 0, b"\x89PNG")
    is_animated = _has(data, 12, b"VP8X") & (_number(data, 20, 1) & 2 > 0)
    is_webp = _has(data, 8, b"WEBP") & ~is_animated
    is_bmp = _has(data, 0, b"BM") & _has(data, 28, b"\x18\0\0\0\0\0")  # TensorFlow misreads palettes
    with tf.control_dependencies([tf.debugging.Assert(is_jpeg | is_png | is_webp | is_bmp, [REFUSAL])]):
        file_format = tf.argmax(tf.stack([is_jpeg, is_png, is_webp, is_bmp]), output_type=tf.int32)
    image, orientation = tf.switch_case(
        file_format,
        [
            lambda: (_decode_jpeg(data), _orientation(data, 2, _jpeg_segment)),
            lambda: (_decode_png(data, decoding), _orientation(data, 8, _png_chunk)),
            lambda: (_opaque_rgb(_decode_any(data)), _orientation(data, 12, _webp_chunk)),
            lambda: (_decode_any(data), tf.constant(1, tf.int64)),
        ],
    )
    return _turn_upright(tf.ensure_shape(image, [None, None, 3]), orientation)


def _decode_jpeg(data: tf.Tensor) -> tf.Tensor:
    shape = tf.image.extract_jpeg_shape(data, tf.int64)
    with tf.control_dependencies([_within_limit(shape[0] * shape[1])]):
        return tf.io.decode_jpeg(data, channels=3, dct_method="INTEGER_ACCURATE")  # as Pillow does


def _decode_png(data: tf.Tensor, decoding: Decoding) -> tf.Tensor:
    def with_alpha() -> tf.Tensor:
        return _opaque_rgb(tf.io.decode_png(data, channels=4))

    def shallow() -> tf.Tensor:
        # Asked for an alpha channel that a file of under 8 bits lacks, TensorFlow makes a nearly clear one.
        has_alpha = (_number(data, 25, 1) & 4 > 0) | _find(data, 8, partial(_png_chunk, name=b"tRNS"))[0]
        return tf.cond(has_alpha, with_alpha, lambda: tf.io.decode_png(data, channels=3))

    def deep() -> tf.Tensor:
        return _opaque_rgb(_eight_bit(tf.io.decode_png(data, channels=4, dtype=tf.uint16), decoding.levels))

    with tf.control_dependencies([_within_limit(_number(data, 16, 4) * _number(data, 20, 4))]):
        return tf.cond(_has(data, 24, b"\x10"), deep, shallow)


def _eight_bit(rgba: tf.Tensor, levels: Levels | None) -> tf.Tensor:
    """As `pixels.eight_bit`."""
    colour, alpha = tf.split(tf.cast(rgba, tf.int32), [3, 1], axis=2)
    is_shown = (alpha > 0) | (tf.reduce_max(alpha) == 0)
    own = tf.stack([tf.reduce_min(tf.where(is_shown, colour, 0xFFFF)), tf.reduce_max(tf.where(is_shown, colour, 0))])
    whites = tf.constant([2**bits - 1 for bits in BIT_DEPTHS])
    low, high = levels or (0, tf.reduce_min(tf.where(whites >= own[1], whites, 0xFFFF)))

    def scaled(values: tf.Tensor) -> tf.Tensor:
        return tf.clip_by_value((values - low) * 256 // (high - low + 1), 0, 255)

    with tf.control_dependencies([_refuse((own[0] < own[1]) & (scaled(own[0]) == scaled(own[1])), BLANK_IN_LEVELS)]):
        return tf.cast(tf.concat([scaled(colour), alpha // 256], axis=2), tf.uint8)


def _opaque_rgb(image: tf.Tensor) -> tf.Tensor:
    """As `pixels.opaque_rgb`, for three or four channels."""

    def on_white() -> tf.Tensor:
        colour, alpha = tf.split(tf.cast(image, tf.int32), [3, 1], axis=2)
        rgb = (colour * alpha + 255 * (255 - alpha) + 127) // 255
        is_blank = (tf.reduce_min(rgb) >= NEARLY_WHITE) & tf.reduce_any(image != image[0, 0])
        with tf.control_dependencies([_refuse(is_blank, BLANK_ON_WHITE)]):
            return tf.cast(rgb, tf.uint8)

    return tf.cond(tf.reduce_any(image[..., 3:] < 255), on_white, lambda: image[..., :3])


def _refuse(condition: tf.Tensor, cause: str) -> tf.Operation:
    return tf.debugging.Assert(~condition, [f"The image cannot be used: {cause}."])


def _decode_any(data: tf.Tensor) -> tf.Tensor:
    # Not `decode_webp`: older servers could not load a graph that holds it.
    return tf.io.decode_image(data, expand_animations=False)


def _within_limit(pixels: tf.Tensor) -> tf.Operation:
    return tf.debugging.Assert(pixels <= MAX_PIXELS, [f"The image has more than {MAX_PIXELS:,} pixels."])


def _turn_upright(image: tf.Tensor, orientation: tf.Tensor) -> tf.Tensor:
    def among(*values: int) -> tf.Tensor:
        return tf.reduce_any(tf.equal(orientation, values))

    image = tf.cond(among(5, 6, 7, 8), lambda: tf.transpose(image, [1, 0, 2]), lambda: image)
    return tf.reverse(image, tf.where([among(3, 4, 7, 8), among(2, 3, 6, 7)])[:, 0])


def _find(data: tf.Tensor, first: int, chunk: Chunk) -> tuple[tf.Tensor, tf.Tensor]:
    """Walk the file's chunks to the wanted one. Searching for its marker could find a thumbnail's instead."""
    end = _length(data)
    found, start, _ = tf.while_loop(
        lambda found, start, position: ~found & (position < end),
        lambda found, start, position: chunk(data, position),
        (tf.constant(False), tf.constant(0, tf.int64), tf.constant(first, tf.int64)),
    )
    return found, start


def _orientation(data: tf.Tensor, first: int, chunk: Chunk) -> tf.Tensor:
    found, start = _find(data, first, chunk)
    start = tf.where(_has(data, start, b"Exif\0\0"), start + 6, start)
    little = _has(data, start, b"II")
    table = start + _number(data, start + 4, 4, little)
    count = tf.where(found, _number(data, table, 2, little), 0)
    entries = table + 2 + 12 * tf.range(count)
    is_long = _number(data, entries + 2, 2, little) == 4
    values = tf.where(is_long, _number(data, entries + 8, 4, little), _number(data, entries + 8, 2, little))
    tagged = tf.where(_number(data, entries, 2, little) == ORIENTATION_TAG, values, 1)
    return tf.maximum(tf.reduce_max(tagged), 1)


def _jpeg_segment(data: tf.Tensor, position: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    marker = _number(data, position, 2)
    following = tf.where(
        (marker > 0xFF00) & (marker < 0xFFFF), position + 2 + _number(data, position + 2, 2), position + 1
    )
    is_exif = (marker == 0xFFE1) & _has(data, position + 4, b"Exif\0\0")
    return is_exif, position + 4, tf.where(marker == 0xFFDA, _length(data), following)  # 0xFFDA: the pixels start


def _png_chunk(data: tf.Tensor, position: tf.Tensor, name: bytes = b"eXIf") -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    return _has(data, position + 4, name), position + 8, position + 12 + _number(data, position, 4)


def _webp_chunk(data: tf.Tensor, position: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    size = _number(data, position + 4, 4, little=True)
    return _has(data, position, b"EXIF"), position + 8, position + 8 + size + size % 2


def _length(data: tf.Tensor) -> tf.Tensor:
    return tf.cast(tf.strings.length(data), tf.int64)


def _slice(data: tf.Tensor, position: tf.Tensor | int, size: int) -> tf.Tensor:
    start = tf.minimum(tf.cast(position, tf.int64), _length(data))
    return tf.strings.substr(data, start, tf.ones_like(start) * size)


def _has(data: tf.Tensor, position: tf.Tensor | int, expected: bytes) -> tf.Tensor:
    return tf.equal(_slice(data, position, len(expected)), expected)


def _number(data: tf.Tensor, position: tf.Tensor | int, size: int, little: tf.Tensor | bool = False) -> tf.Tensor:
    """The unsigned integers of `size` bytes at the positions; bytes past the end read as 0."""
    digits = tf.cast(tf.io.decode_raw(_slice(data, position, size), tf.uint8, fixed_length=size), tf.int64)
    weights = tf.constant([256**place for place in range(size)], tf.int64)
    return tf.reduce_sum(digits * tf.where(little, weights, weights[::-1]), axis=-1)
