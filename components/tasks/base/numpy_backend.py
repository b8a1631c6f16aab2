"""Several passes over an image, with NumPy and Pillow."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from PIL import Image

from convpipe.components.ops.boxes import non_max_suppression
from convpipe.components.ops.canvas import Canvas
from convpipe.components.ops.images import resize
from convpipe.components.tasks.base.multi_pass import Array, Backend

BILINEAR = Image.Resampling.BILINEAR


@dataclass
class NumpyBackend(Backend):
    image: Image.Image
    canvas: Canvas
    calibration: Mapping[str, Any]
    network: Callable[[np.ndarray, np.ndarray], Mapping[str, Any]]  # batches of canvases and sizes to outputs
    locator: Callable[[np.ndarray], Any]

    def __post_init__(self) -> None:
        self.xp, self.size = np, np.array(self.image.size, np.float32)

    def cast(self, x: Array, dtype: str) -> Array:
        return np.asarray(x).astype(dtype)

    def each(self, function: Callable[[Array], Array], rows: Array, shape: tuple[int, ...]) -> Array:
        return np.array([function(row) for row in rows], np.float32).reshape(-1, *shape)

    def fit(self, window: Array) -> Array:
        part = self._part(window)
        return self.canvas.pad(resize(part, *self.canvas.extent(part.height, part.width)))

    def resize(self, size: Array) -> Array:
        return resize(self.image, int(size[1]), int(size[0]))

    def warp(self, window: Array, size: Array, matrix: Array) -> Array:
        part = Image.fromarray(resize(self._part(window), int(size[1]), int(size[0])))
        shape = self.canvas.width, self.canvas.height
        return np.asarray(part.transform(shape, Image.Transform.AFFINE, matrix.ravel().tolist(), BILINEAR))

    def answer(self, canvas: Array, size: Array) -> dict[str, Array]:
        outputs = self.network(canvas[None].astype(np.float32), np.array([size[::-1]], np.int32))
        return {name: np.asarray(batch)[0] for name, batch in outputs.items()}

    def locate(self, image: Array) -> Array:
        return np.asarray(self.locator(image[None].astype(np.float32)))

    def suppress(self, boxes: Array, scores: Array, most: int, threshold: float, floor: float) -> Array:
        candidates = np.flatnonzero(scores > floor)
        return candidates[non_max_suppression(boxes[candidates], scores[candidates], None, threshold, most)]

    def _part(self, window: Array) -> Image.Image:
        return self.image.crop(tuple(window.astype(int).tolist()))
