"""Transparent and 16-bit pixels to 8-bit RGB."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image

from convpipe.components.errors import Unreadable

Levels = tuple[int, int]  # the 16-bit values that become black and white
ALL_LEVELS = (0, 0xFFFF)
BIT_DEPTHS = (8, 10, 12, 14, 16)
NEARLY_WHITE = 250
MARGIN = 0.25  # of the training data's range, on each side, for later images that are a little darker or brighter
BLANK_ON_WHITE = "it is white or clear all over, so it turns blank on the white that transparency becomes"
BLANK_IN_LEVELS = "its 16-bit values turn into one grey in the range that the model was trained on"


@dataclass(frozen=True)
class Decoding:
    """How a model's images become 8-bit RGB. An export stores it."""

    composite: bool = True  # transparency shows white; otherwise alpha is dropped
    levels: Levels | None = None  # None: each image by the fewest bits that hold its values


def fit_levels(ranges: Sequence[Levels], earlier: Levels | None = None) -> Levels | None:
    """The levels for images that each have these least and greatest values. `earlier` ones stay while they suit."""
    if not ranges:
        return earlier
    # One image in a hundred may have a stuck pixel.
    lows, highs = np.transpose(ranges)
    low, high = int(np.quantile(lows, 0.01, method="lower")), int(np.quantile(highs, 0.99, method="higher"))
    margin = round(MARGIN * (high - low))
    levels = max(low - margin, 0), min(high + margin, _white_for(high))
    if earlier and earlier[0] <= low and high <= earlier[1] and np.ptp(earlier) <= 2 * np.ptp(levels):
        return earlier
    return levels


def eight_bit(values: np.ndarray, decoding: Decoding, strict: bool) -> tuple[Image.Image, Levels]:
    """From [height, width, channels] of 16 bits. Also gives the range of the values that are not clear."""
    colour, alpha = np.split(values, [1 if values.shape[2] < 3 else 3], axis=2)
    shown = colour[alpha[..., 0] > 0] if alpha.any() else colour
    own = int(shown.min()), int(shown.max())
    low, high = decoding.levels or (0, _white_for(own[1]))
    table = ((np.arange(2**16) - low) * 256 // (high - low + 1)).clip(0, 255).astype(np.uint8)
    if strict and decoding.composite and own[0] < own[1] and table[own[0]] == table[own[1]]:
        raise Unreadable(BLANK_IN_LEVELS)
    pixels = np.concatenate([table[colour], (alpha >> 8).astype(np.uint8)], axis=2)
    return Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels), own


def opaque_rgb(image: Image.Image, decoding: Decoding) -> Image.Image:
    if not image.has_transparency_data:
        return image.convert("RGB")
    rgba = image.convert("RGBA")
    if not decoding.composite or rgba.getchannel("A").getextrema()[0] == 255:
        return rgba.convert("RGB")
    rgb = Image.new("RGB", rgba.size, "white")
    rgb.paste(rgba, mask=rgba)
    if np.min(rgb.getextrema()) >= NEARLY_WHITE and np.ptp(rgba.getextrema(), axis=1).any():
        raise Unreadable(BLANK_ON_WHITE)
    return rgb


def _white_for(greatest: int) -> int:
    return next(2**bits - 1 for bits in BIT_DEPTHS if greatest < 2**bits)
