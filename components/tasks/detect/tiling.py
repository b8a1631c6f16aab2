"""Detecting in an image that is far larger than the network knows: in overlapping tiles, at several scales.

The finest tiles show things at the scale of training. Coarser ones, up to the whole image, find the larger objects.
"""

import math
from typing import Any

import numpy as np

from convpipe.components.ops.boxes import area, intersection
from convpipe.components.ops.canvas import Canvas
from convpipe.components.tasks.base.multi_pass import Array, Backend, MultiPass
from convpipe.components.tasks.detect.prediction import SUPPRESSION_IOU

OVERLAP = 0.25
MOST_LEVELS = 5  # beside the whole image, each at most twice as fine as the one before
LEAST_TILED_SCORE = 0.02
CUT_WEIGHT = 0.3  # on the score of a box that is at a tile's inner edge, or larger than any in training
EDGE_PIXELS = 3  # of the canvas; the side of a box is no more exact than that
PART_SHARE, MOST_WHOLES = 0.8, 500


class Tiles(MultiPass):
    row_outputs, most_rows = ("boxes", "scores", "labels"), 3000

    def __init__(self, canvas: Canvas, scale: float, least_zoom: float, rows: int, largest: float = math.inf) -> None:
        """`scale` is canvas pixels for each of an image's, in training, and `largest` a box's side there.

        `rows` is what one pass gives.
        """
        self.largest = largest
        self.canvas, self.scale, self.least_zoom, self.rows = canvas, scale, least_zoom, rows
        self.most_rows = max(Tiles.most_rows, rows)

    def applies(self, height: Array, width: Array) -> Array:
        """Whether fitting it whole would shrink it `least_zoom` times more than in training."""
        limits = [math.ceil(self.least_zoom * side / self.scale) for side in (self.canvas.height, self.canvas.width)]
        return (height >= limits[0]) | (width >= limits[1])

    def windows(self, size: Array, xp: Any = np) -> Array:
        """[tiles, 5]: a window and its level, for an image of that width and height. The whole image is level 0."""
        sides = np.array([self.canvas.width, self.canvas.height], np.float32)
        shrink = xp.max(size / sides)
        zoom = xp.minimum(shrink * self.scale, 2.0**MOST_LEVELS)
        levels, parts = xp.maximum(xp.ceil(xp.log(zoom) / math.log(2) - 0.3), 1), []
        for level in range(MOST_LEVELS + 1):
            tile = xp.minimum(xp.round(sides * shrink / zoom ** (level / levels)), size)
            counts = xp.ceil((size - tile) / (tile * (1 - OVERLAP)) - 0.01) + 1
            numbers = xp.arange(xp.where(level <= levels, counts[0] * counts[1], 0.0), dtype="float32")
            rows = xp.floor((numbers + 0.5) / counts[0])
            places = xp.stack([numbers - rows * counts[0], rows], axis=1)
            starts = xp.round(places * (size - tile) / xp.maximum(counts - 1, 1))
            parts.append(xp.concatenate([starts, starts + tile, starts[:, :1] * 0 + level], axis=1))
        return xp.concatenate(parts, axis=0)

    def run(self, backend: Backend) -> dict[str, Array]:
        xp = backend.xp

        def detect(window: Array) -> Array:
            start, tile = window[:2], window[2:4] - window[:2]
            found = backend.answer(backend.fit(window[:4]), tile)
            boxes, margin = (
                found["boxes"],
                xp.max(tile) * max(0.01, EDGE_PIXELS / max(self.canvas.width, self.canvas.height)),
            )
            at_start = (boxes[:, :2] < margin) & (start > 0)
            at_end = (boxes[:, 2:] > tile - margin) & (window[2:4] < backend.size)
            sides = (boxes[:, 2:] - boxes[:, :2]) * xp.min(
                np.array([self.canvas.width, self.canvas.height], "f") / tile
            )
            too_large = (sides > self.largest) & (window[4] > 0)
            scores = found["scores"] * xp.where(xp.any(at_start | at_end | too_large, axis=1), CUT_WEIGHT, 1.0)
            columns = [backend.cast(one, "float32") for one in (scores, found["labels"], scores * 0 + window[4])]
            return xp.concatenate([boxes + xp.tile(start, [2]), xp.stack(columns, axis=1)], axis=1)

        rows = xp.reshape(backend.each(detect, self.windows(backend.size, xp), (self.rows, 7)), (-1, 7))
        apart = rows[:, :4] + rows[:, 5:6] * (xp.max(backend.size) + 1)  # so that classes do not meet
        kept = backend.suppress(apart, rows[:, 4], self.most_rows, SUPPRESSION_IOU, LEAST_TILED_SCORE)
        rows, apart = xp.take(rows, kept, axis=0), xp.take(apart, kept, axis=0)
        # A fine tile takes a part of a large object for an object. A coarser level has seen the whole, and is surer.
        wholes = rows[None, :MOST_WHOLES]
        inside = intersection(apart[:, None], apart[None, :MOST_WHOLES], xp) > PART_SHARE * area(rows)[:, None]
        is_part = xp.any(inside & (wholes[..., 6] < rows[:, 6:]) & (wholes[..., 4] > rows[:, 4:5]), axis=1)
        # With a row of padding unless all are taken, by which a client tells that there may be more objects.
        rows = xp.concatenate([rows[~is_part], np.array([[0, 0, 0, 0, 0, -1, 0]], np.float32)], axis=0)[
            : self.most_rows
        ]
        return {
            "boxes": rows[:, :4],
            "scores": rows[:, 4],
            "labels": backend.cast(rows[:, 5], "int32"),
            "count": xp.sum(backend.cast(rows[:, 4] > 0, "int32")),
            "confident": xp.sum(backend.cast(rows[:, 4] >= backend.calibration["threshold"], "int32")),
        }
