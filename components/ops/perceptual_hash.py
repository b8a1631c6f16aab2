"""A hash by which a picture is known again after it was resized or re-encoded, without keeping its pixels.

It is 24 random sums of the standardised sketch, each modulo a period (Boufounos, "Universal rate-efficient scalar
quantization"). They tell how far apart two very close sketches are, and wrap around for all others, so they show
nothing of the picture.
"""

import hashlib
import zlib
from collections import Counter
from collections.abc import Sequence

import numpy as np

from convpipe.components.ops.near_duplicates import SKETCH_SIDE, nearest

SUMS = 24
# Distances are RMS, in units of a sketch's own contrast.
PERIOD = 2.4  # a sum wraps around after this
MOST_RADIUS = 0.22  # compression and resizing move a sketch by less
LEAST_RADIUS = 0.03
LEAST_CONTRAST = 4.0  # grey levels; below it, a sketch is mostly noise
CLEARANCE = 2.5  # the nearest other picture must lie this many radii away
# Stored hashes depend on these, so they do not come from NumPy's generator, which may change.
SIGNS = (
    np.frombuffer(hashlib.shake_128(b"convpipe").digest(SKETCH_SIDE**2 * SUMS), np.uint8).reshape(-1, SUMS) % 2 * 2.0
    - 1
)


def hashes(sketches: np.ndarray) -> list[str]:
    """Each is the sums and then a checksum of the sketch, in hexadecimal."""
    sums = (
        (_standardised(sketches) @ SIGNS.astype(np.float32) / SKETCH_SIDE / PERIOD % 1 * 256)
        .astype(int)
        .astype(np.uint8)
    )
    return [f"{own.tobytes().hex()}{zlib.crc32(one.tobytes()):08x}" for own, one in zip(sums, sketches, strict=True)]


def radii(sketches: np.ndarray) -> np.ndarray:
    """For sketches of distinct pictures, how far a copy of each may lie from it.

    One with lookalikes, such as a frame of a fixed camera, gets 0: only an equal sketch is taken for it. One that has
    the very sketch of another gets -1.
    """
    found = np.where(sketches.std(axis=1, dtype=np.float32) < LEAST_CONTRAST, 0, MOST_RADIUS)
    pairs, distances = nearest(_standardised(sketches), 1, CLEARANCE * MOST_RADIUS)
    np.minimum.at(found, pairs.ravel(), np.repeat(distances / CLEARANCE, 2))
    found[found < LEAST_RADIUS] = 0
    counts = Counter(map(bytes, sketches))
    found[[counts[bytes(one)] > 1 for one in sketches]] = -1
    return found


def match(queries: Sequence[str], known: Sequence[str], known_radii: Sequence[float]) -> dict[int, int]:
    """For the place of each query that lies within the radius of a known hash, the place of that."""
    places = {text: place for place, text in enumerate(known) if known_radii[place] >= 0}
    found = {number: places[text] for number, text in enumerate(queries) if text in places}
    wide = [place for place in places.values() if known_radii[place] > 0]
    if not wide or len(found) == len(queries):
        return found
    texts = [*queries, *(known[place] for place in wide)]
    sums = np.frombuffer(bytes.fromhex("".join(text[: 2 * SUMS] for text in texts)), np.uint8).reshape(-1, SUMS)
    # On circles of this size, near sums are as far apart as their sketches.
    angles, size = sums * np.float32(2 * np.pi / 256), PERIOD / (2 * np.pi) * 2**0.5
    pairs, distances = nearest(size * np.hstack([np.cos(angles), np.sin(angles)]), 4, MOST_RADIUS, part=256)
    for (query, other), distance in zip(pairs.tolist(), distances, strict=True):
        if query < len(queries) <= other and distance <= known_radii[place := wide[other - len(queries)]]:
            found.setdefault(query, place)
    return found


def _standardised(sketches: np.ndarray) -> np.ndarray:
    values = sketches - sketches.mean(axis=1, keepdims=True, dtype=np.float32)
    return np.asarray(values / np.maximum(values.std(axis=1, keepdims=True), LEAST_CONTRAST))
