"""Whether one photo is another, mirrored, turned by right angles, or cropped a little.

A turn is one of the eight ways to lay a rectangle on itself: its bits say transpose, flip down, flip across. A box is
x0, y0, x1, y1 in shares of the image.
"""

from collections import defaultdict
from itertools import compress
from typing import NamedTuple

import numpy as np
from PIL import Image

from convpipe.components.ops.near_duplicates import SKETCH_SIDE, nearest, same_picture

LEAST_SIDE = 32  # smaller images have too little detail to tell a copy from a coincidence
LEAST_CONTRAST = 4.0  # the standard deviation of a sketch
SEARCHED_CROPS = (0.0, 0.045, 0.09)  # on each side
FREQUENCIES = 6
MOST_APART = 0.45  # of two descriptors, whose length is 1
MOST_RESIDUAL = 0.12  # of a sketch's contrast, once aligned
LEAST_CROP, MOST_CROP = 0.005, 0.3  # of a side
COMPARED_SIDE = 256
LEAST_SOFT = 0.1  # the share of a photo that is neither flat nor at an edge; a drawing has less
MOST_ALIGNED, MOST_CANDIDATES = 16, 2  # for each image


class Candidate(NamedTuple):
    whole: int  # a row of the sketches
    part: int
    turn: int  # of the whole
    box: np.ndarray  # of the part, in the turned whole
    residual: float


def candidates(sketches: np.ndarray, border: int | None = None) -> list[Candidate]:
    """For each sketch, the few others of which it most seems to be a part.

    With `border`, only the pairs that have one row before it and one from it on.
    """
    squares = sketches.reshape(-1, SKETCH_SIDE, SKETCH_SIDE)
    rows = np.flatnonzero(sketches.std(axis=1, dtype=np.float32) >= LEAST_CONTRAST)
    descriptors = np.concatenate([_descriptors(_cropped(squares[rows], crop)) for crop in SEARCHED_CROPS])
    pairs, distances = nearest(descriptors, len(SEARCHED_CROPS) + 1, MOST_APART / descriptors.shape[1] ** 0.5, part=256)
    pairs = np.tile(rows, len(SEARCHED_CROPS))[pairs[np.argsort(distances, kind="stable")]]
    sides = pairs if border is None else pairs < border
    pairs = _first_of_each(pairs[sides[:, 0] != sides[:, 1]])
    pairs = np.unique(np.concatenate([pairs, pairs[:, ::-1]]), axis=0)
    by_part = defaultdict(list)
    for some in np.array_split(pairs, len(pairs) // 256 + 1):
        for one in _fitting(squares, some):
            by_part[one.part].append(one)
    return [one for own in by_part.values() for one in sorted(own, key=lambda one: one.residual)[:MOST_CANDIDATES]]


def is_altered_copy(whole: Image.Image, part: Image.Image, turn: int, box: np.ndarray) -> bool:
    """Confirm a candidate on the images."""
    if _soft_parts(_grey(part, min(64, *part.size))).mean() < LEAST_SOFT:
        return False
    whole = Image.fromarray(np.moveaxis(turned(np.moveaxis(np.asarray(whole), 2, 0), turn), 0, 2))
    for side in (32, min(128, *part.size)):
        (box,), _ = _align(_grey(whole, side)[None], _grey(part, side)[None], box[None])
    if not _is_alteration(np.array([turn]), box[None], slack=0.005)[0]:
        return False
    corners = box.clip(0, 1) * np.tile(whole.size, 2)
    scale = min(1, COMPARED_SIDE / max(part.size), *((corners[2:] - corners[:2]) / part.size))
    width, height = (max(2, round(side * scale)) for side in part.size)
    # Of two sizes, since `same_picture` then allows for the fraction of a pixel by which the box may be off.
    cut = whole.resize((2 * width, 2 * height), Image.Resampling.BICUBIC, tuple(corners))
    part = part.resize((width, height), Image.Resampling.BICUBIC)
    return same_picture(cut, part) and _share_their_shading(cut, part)


def turned(squares: np.ndarray, turn: int) -> np.ndarray:
    """Of the last two axes."""
    squares = squares.swapaxes(-1, -2) if turn & 4 else squares
    return squares[..., :: -1 if turn & 2 else 1, :: -1 if turn & 1 else 1]


def _first_of_each(pairs: np.ndarray) -> np.ndarray:
    """The first few pairs that each row is in. The more images there are, the more come near by chance."""
    both = np.stack([pairs, pairs[:, ::-1]], axis=1).reshape(-1, 2)
    both = both[np.sort(np.unique(both @ [both.max(initial=0) + 1, 1], return_index=True)[1])]
    both = both[np.argsort(both[:, 0], kind="stable")]
    return np.asarray(both[np.arange(len(both)) - np.searchsorted(both[:, 0], both[:, 0]) < MOST_ALIGNED])


def _fitting(squares: np.ndarray, pairs: np.ndarray) -> list[Candidate]:
    wholes, parts = (squares[pairs[:, side]].astype(np.float32) for side in range(2))
    crops, contrast = np.stack([_cropped(wholes, crop) for crop in SEARCHED_CROPS]), parts.std(axis=(1, 2))
    errors = np.concatenate([np.square(turned(crops, turn) - parts).mean(axis=(2, 3)) for turn in range(8)]) ** 0.5
    near = np.flatnonzero(errors.min(axis=0) < contrast)
    turns, starts = np.divmod(errors.argmin(axis=0)[near], len(SEARCHED_CROPS))
    wholes = np.stack([turned(wholes[near], turn) for turn in range(8)])[turns, np.arange(len(near))]
    boxes, residuals = _align(wholes, parts[near], np.abs([0, 0, 1, 1] - np.take(SEARCHED_CROPS, starts)[:, None]))
    fits = (residuals < 1 + MOST_RESIDUAL * contrast[near]) & _is_alteration(turns, boxes, slack=0.03)
    rows = zip(*pairs[near].T, turns, boxes, residuals, strict=True)
    return list(compress(map(Candidate._make, rows), fits))


def _cropped(squares: np.ndarray, crop: float) -> np.ndarray:
    (sampling,) = _sampling(np.array([[crop, 1 - crop]]), SKETCH_SIDE)
    return np.asarray(sampling @ squares @ sampling.T)


def _descriptors(squares: np.ndarray) -> np.ndarray:
    """From the low frequencies of the cosine transform, whose signs a flip changes, and which a transpose swaps."""
    middles = (np.arange(SKETCH_SIDE) + 0.5) / SKETCH_SIDE
    cosines = np.cos(np.pi * np.outer(np.arange(FREQUENCIES), middles)).astype(np.float32)
    sizes = np.abs(cosines @ squares @ cosines.T)
    below = np.tri(FREQUENCIES, dtype=bool)
    either = np.where(below, np.maximum(sizes, sizes.swapaxes(1, 2)), np.minimum(sizes, sizes.swapaxes(1, 2)))
    values = either.reshape(-1, FREQUENCIES**2)[:, 1:]
    return np.asarray(values / np.maximum(np.linalg.norm(values, axis=1, keepdims=True), 1))


def _align(wholes: np.ndarray, parts: np.ndarray, boxes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Lucas-Kanade: move the sides of each box until it shows the part. Also gives the RMS error that is left."""
    side = parts.shape[-1]
    # Both are compared blurred, since the finest detail does not survive the interpolation.
    blur = np.exp(-0.5 * np.square(np.subtract.outer(*[np.arange(side, dtype=np.float32)] * 2)))
    blur /= blur.sum(axis=1, keepdims=True)
    across = ((np.arange(side) + 0.5) / side).astype(np.float32)
    dy, dx = np.gradient(parts, 1 / side, axis=(1, 2))
    jacobian = np.stack([dx * (1 - across), dy * (1 - across[:, None]), dx * across, dy * across[:, None]], axis=1)
    jacobian = (blur @ jacobian @ blur.T).reshape(len(parts), 4, side**2)
    solver = np.linalg.inv(jacobian @ jacobian.swapaxes(1, 2) + np.eye(4, dtype=np.float32)) @ jacobian
    for _ in range(8):
        shown = _sampling(boxes[:, 1::2], side) @ wholes @ _sampling(boxes[:, ::2], side).swapaxes(1, 2)
        errors = (blur @ (parts - shown) @ blur.T).reshape(len(parts), side**2)
        boxes = boxes + (solver @ errors[..., None])[..., 0] * np.tile(boxes[:, 2:] - boxes[:, :2], 2)
    return boxes, np.square(errors).mean(axis=1) ** 0.5


def _sampling(spans: np.ndarray, side: int) -> np.ndarray:
    """[N, side, side] matrices that stretch each span of a row over all of it, by linear interpolation."""
    places = (spans[:, :1] * side + np.diff(spans) * (np.arange(side) + 0.5) - 0.5).clip(0, side - 1)
    return np.maximum(1 - np.abs(places.astype(np.float32)[..., None] - np.arange(side, dtype=np.float32)), 0)


def _is_alteration(turns: np.ndarray, boxes: np.ndarray, slack: float) -> np.ndarray:
    """The box lies inside the image. Frames of one camera, even of one that shakes, are neither turned nor smaller."""
    lost = 1 - (boxes[:, 2:] - boxes[:, :2]).min(axis=1)
    is_inside = (np.abs(boxes - 0.5) <= 0.5 + slack).all(axis=1)
    return np.asarray(is_inside & (lost <= MOST_CROP) & ((turns > 0) | (lost >= LEAST_CROP)))


def _share_their_shading(first: Image.Image, second: Image.Image) -> bool:
    """Drawings match by coincidence, as a 6 and a 9 do. Only photos also agree between their edges."""
    a, b = (_grey(image, min(64, *second.size)) for image in (first, second))
    mine, theirs = np.array([np.gradient(a), np.gradient(b)])[:, :, _soft_parts(b)].reshape(2, -1)
    return bool(np.square(mine - theirs).sum() < 0.05 * (mine @ mine + theirs @ theirs))


def _soft_parts(grey: np.ndarray) -> np.ndarray:
    steepness = np.hypot(*np.gradient(grey))
    nearby = np.lib.stride_tricks.sliding_window_view(np.pad(steepness, 1), (3, 3)).max(axis=(2, 3))
    return np.asarray((steepness > 1) & (nearby < 0.2 * np.ptp(grey)))


def _grey(image: Image.Image, side: int) -> np.ndarray:
    return np.asarray(image.convert("F").resize((side, side), Image.Resampling.BILINEAR))
