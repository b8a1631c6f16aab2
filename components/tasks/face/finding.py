"""Finding the faces in a photo, and cutting each out upright at the size that the embedder knows."""

import math

import numpy as np

from convpipe.components.tasks.base.multi_pass import Array, Backend, MultiPass

LEAST_SCORE = 0.8
MOST_FACES, CANDIDATES = 256, 2048
# YuNet knows faces of about 10 to 300 px, so a photo is searched at sizes a factor of three apart.
FINEST_SIDE, COARSEST_SIDE, STEP = 2560, 300, 3
LARGE_FACE = 200
# Where the eyes, the nose and the corners of the mouth lie in a crop, as shares of its side.
TEMPLATE = np.array([(44.6, 44.8), (105.4, 44.8), (75, 76), (48.6, 102.1), (101.4, 102.1)], np.float32) / 150
CORNERS = np.array([(0, 0), (1, 0), (0, 1), (1, 1)], np.float32)


class FacePasses(MultiPass):
    row_outputs, most_rows, is_always = ("boxes", "points", "scores", "embeddings"), MOST_FACES, True

    def __init__(self, size: tuple[int, ...], width: int) -> None:
        """Of a crop, and of an embedding."""
        self.size, self.width = size, width

    def run(self, backend: Backend) -> dict[str, Array]:
        xp, faces = backend.xp, find_faces(backend)

        def embed(face: Array) -> Array:
            """The mean of the crop's embedding and its mirror image's."""
            crop = aligned(backend, face, self.size)
            first, second = (backend.answer(one, backend.size)["embedding"] for one in (crop, xp.flip(crop, 1)))
            return (first + second) / xp.sqrt(xp.sum((first + second) ** 2))

        embeddings = backend.each(embed, faces, (self.width,))
        return {
            "embedding": xp.sum(embeddings[:1], axis=0),
            "threshold": backend.cast(backend.calibration["threshold"], "float32") * 1,
            "count": xp.sum(backend.cast(faces[:, 14] > 0, "int32")),
            "boxes": faces[:, :4],
            "points": xp.reshape(faces[:, 4:14], (-1, 5, 2)),
            "scores": faces[:, 14],
            "embeddings": embeddings,
        }


def find_faces(backend: Backend) -> Array:
    """[faces, 15]: a box, five points and a score. The largest is first."""
    xp, longest = backend.xp, backend.xp.max(backend.size)
    finest = xp.minimum(longest, FINEST_SIDE)
    levels = 1 + xp.ceil(xp.log(xp.maximum(finest / COARSEST_SIDE, 1)) / math.log(STEP))

    def search(level: Array) -> Array:
        size = xp.maximum(xp.round(backend.size * finest / longest / STEP**level), 1)
        found = backend.locate(backend.resize(size))
        # A finer level places the points better, as long as the face is not too large for it.
        bonus = backend.cast(found[:, 2:3] - found[:, :1] < LARGE_FACE, "float32") * (levels - level)
        rank = backend.cast(found[:, 14:] >= LEAST_SCORE, "float32") * (found[:, 14:] + bonus)
        return xp.concatenate([found[:, :14] * xp.tile(backend.size / size, [7]), found[:, 14:], rank], axis=1)

    numbers = backend.cast(xp.arange(backend.cast(levels, "int32")), "float32")
    rows = xp.reshape(backend.each(search, numbers, (CANDIDATES, 16)), (-1, 16))
    rows = xp.take(rows, backend.suppress(rows[:, :4], rows[:, 15], MOST_FACES, 0.3, 0.0), axis=0)
    boxes = xp.minimum(xp.maximum(rows[:, :4], 0), xp.tile(backend.size, [2]))
    largest_first = xp.argsort((boxes[:, 0] - boxes[:, 2]) * (boxes[:, 3] - boxes[:, 1]))
    return xp.take(xp.concatenate([boxes, rows[:, 4:15]], axis=1), largest_first, axis=0)


def aligned(backend: Backend, face: Array, size: tuple[int, ...]) -> Array:
    """The crop in which the face's points lie nearest to the template's, by a turn, a scale and a shift."""
    xp, sides = backend.xp, np.array(size[::-1], np.float32)
    template, points = (TEMPLATE - 0.5) * sides.min() + sides / 2, xp.reshape(face[4:14], (5, 2))
    spokes = template - template.mean(axis=0)
    cosine, sine = (
        xp.sum(points * one) / np.sum(spokes**2) for one in (spokes, spokes[:, ::-1] * np.array([-1, 1], np.float32))
    )
    turn = xp.stack([xp.stack([cosine, -sine]), xp.stack([sine, cosine])])
    shift = xp.mean(points, axis=0) - xp.sum(turn * template.mean(axis=0), axis=1)
    corners = xp.sum(turn * (CORNERS * sides)[:, None], axis=2) + shift
    start = xp.minimum(xp.maximum(xp.floor(xp.min(corners, axis=0)) - 1, 0), backend.size - 1)
    end = xp.maximum(xp.minimum(xp.ceil(xp.max(corners, axis=0)) + 1, backend.size), start + 1)
    # A large face is shrunk first, since a warp does not smooth.
    shrunk = xp.ceil((end - start) / xp.maximum(xp.sqrt(cosine**2 + sine**2), 1))
    matrix = xp.concatenate([turn, (shift - start)[:, None]], axis=1) * (shrunk / (end - start))[:, None]
    return backend.warp(xp.concatenate([start, end]), shrunk, matrix)
