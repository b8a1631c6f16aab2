"""Whether two pictures are the same one, resized or re-encoded."""

import numpy as np
from PIL import Image

from convpipe.components.ops.images import LUMA

SKETCH_SIDE = 16
SEARCHES = 4
FARTHEST = 6.0  # grey levels; sketches further apart are of no interest
SHIFT = 0.6  # pixels
OUTLIER = 3


def sketch(image: Image.Image) -> np.ndarray:
    """256 grey values that resizing and re-encoding barely move."""
    # Bilinear's wide filter, unlike a plain mean of cells, does not depend on where pixel borders fall.
    return np.asarray(image.convert("L").resize((SKETCH_SIDE, SKETCH_SIDE), Image.Resampling.BILINEAR)).ravel()


def nearest(
    sketches: np.ndarray, count: int, farthest: float = FARTHEST, part: int = 64
) -> tuple[np.ndarray, np.ndarray]:
    """Pairs [P, 2] of each sketch with up to `count` near ones from each of a few searches, and their RMS distances.

    Each search halves the set again and again along random directions, and compares only within parts of that size, so
    the time is N log N even where all sketches are alike. A close pair is parted by one search now and then, but
    almost never by all.
    """
    total = len(sketches)
    levels = max(0, int(np.ceil(np.log2(max(total, 1) / part))))
    generator, found = np.random.default_rng(0), [np.zeros((0, 3))]
    for _ in range(SEARCHES if levels else 1):
        directions = generator.normal(size=(sketches.shape[1], levels)).astype(np.float32)
        along = np.concatenate([rows @ directions for rows in np.array_split(sketches, total // 8192 + 1)])
        size = -(-total // 2**levels)
        order = np.minimum(np.arange(size << levels), total - 1)  # the last is repeated to fill the parts
        for level in range(levels):
            order = order.reshape(2**level, -1)
            order = np.take_along_axis(order, np.argpartition(along[order, level], order.shape[1] // 2), axis=1)
        for parts in np.array_split(order.reshape(2**levels, size), min(2**levels, 2**levels * size**2 // 2**19 + 1)):
            found.append(_nearest_within(sketches, parts, min(count, size), farthest))
    rows = np.concatenate(found)
    pairs = np.sort(rows[:, :2].astype(int), axis=1)
    _, first = np.unique(pairs[:, 0] * total + pairs[:, 1], return_index=True)
    return pairs[first], rows[first, 2]


def _nearest_within(sketches: np.ndarray, parts: np.ndarray, count: int, farthest: float) -> np.ndarray:
    values = sketches[parts].astype(np.float32)
    values -= values[:, :1].copy()  # small numbers, for float32's sake
    squares = np.einsum("pij,pij->pi", values, values)
    apart = squares[:, :, None] + squares[:, None] - 2 * values @ values.transpose(0, 2, 1)
    apart[parts[:, :, None] == parts[:, None]] = np.inf
    found = []
    for _ in range(count):
        best = apart.argmin(axis=2)[..., None]
        distances = np.sqrt(np.maximum(np.take_along_axis(apart, best, axis=2), 0) / sketches.shape[1])
        others = np.take_along_axis(parts, best[..., 0], axis=1)
        found.append(np.stack([parts, others, distances[..., 0]], axis=-1)[distances[..., 0] <= farthest])
        np.put_along_axis(apart, best, np.inf, axis=2)
    return np.concatenate([np.zeros((0, 3)), *found])


def same_picture(first: Image.Image, second: Image.Image) -> bool:
    size = min(first.size, second.size, key=lambda size: size[0] * size[1])
    return _agree_everywhere(first, second, size) and _share_their_grain(first, second, size)


def _agree_everywhere(first: Image.Image, second: Image.Image, size: tuple[int, int]) -> bool:
    """Re-encoding leaves a small error all over; a real change, however small its patch, stands out from that."""
    cell = int(np.clip(min(size) // 12, 1, 8))  # JPEG keeps the means of 8x8 blocks well
    a, b = _shrunk(first, size, cell), _shrunk(second, size, cell)
    error = np.abs(a - b)
    # Resizing shifts edges by a fraction of a pixel, which costs in proportion to the contrast that both have there.
    if first.size != second.size:
        error = np.maximum(error - SHIFT / cell * np.minimum(_contrast(a), _contrast(b)), 0)
    colour = error.max(axis=2)
    grey = np.minimum(np.abs((a - b) @ LUMA), colour)
    # Dark or faint pictures all lie within a few grey levels of each other, so they must agree more closely.
    in_grey = min(2, 0.2 + float((a @ LUMA).std()) / 4)
    return all(
        values.mean() <= usual and values.max() <= least + OUTLIER * np.percentile(values, 90)
        for values, usual, least in ((grey, in_grey, 4), (colour, 6, 10))  # codecs are rougher with colour
    )


def _share_their_grain(first: Image.Image, second: Image.Image, size: tuple[int, int]) -> bool:
    """Two pieces of one fine texture are equally flat from afar, but close up they have nothing in common."""
    a, b = (np.diff(_shrunk(image.convert("L"), size, 2)).ravel() for image in (first, second))
    return bool(np.square(a - b).sum() <= 0.5 * (a @ a + b @ b) + 2 * len(a))


def _shrunk(image: Image.Image, size: tuple[int, int], cell: int) -> np.ndarray:
    grid = max(1, size[0] // cell), max(1, size[1] // cell)
    return np.asarray(image.resize(grid, Image.Resampling.BILINEAR), np.float32)


def _contrast(pixels: np.ndarray) -> np.ndarray:
    padded = np.pad(pixels, ((1, 1), (1, 1), (0, 0)), "edge")
    sides = padded[:-2, 1:-1], padded[2:, 1:-1], padded[1:-1, :-2], padded[1:-1, 2:]
    return np.asarray(np.max([np.abs(side - pixels) for side in sides], axis=0))
