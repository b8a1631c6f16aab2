"""Applying a recipe: the parameters are drawn once, then move the image, its boxes and its points alike."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import cast

import numpy as np
from PIL import Image

from components.ops.canvas import PADDING, Canvas
from components.transforms.base import Sample, Transform
from components.transforms.geometry import affine

Region = tuple[int, int, int, int]


@dataclass(frozen=True)
class View:
    """What the network sees, with positions in the canvas's pixels. No box or point is dropped."""

    image: Image.Image
    boxes: np.ndarray  # [N, 4], cut to what is in view
    visible: np.ndarray  # [N], the share of each box that is in view
    points: np.ndarray  # [K, 2], perhaps outside


def augment(sample: Sample, recipe: Sequence[Transform], canvas: Canvas, generator: np.random.Generator) -> View:
    height, width = canvas.extent(sample.height, sample.width)
    matrix = affine(x=-sample.width / 2, y=-sample.height / 2)
    colours = np.eye(4)
    for transform in recipe:
        if (step := transform.geometry(generator, sample.width, sample.height)) is not None:
            matrix = step @ matrix
        if (step := transform.colour(generator)) is not None:
            colours = step @ colours
    # The fit comes last, so that a rotation is a true one even where the canvas stretches the image.
    matrix = affine(xx=width / sample.width, yy=height / sample.height, x=width / 2, y=height / 2) @ matrix

    image = sample.image.convert("RGB", tuple(colours[:3].ravel()))
    to_source = affine(xx=image.width / sample.width, yy=image.height / sample.height) @ np.linalg.inv(matrix)
    image = image.transform(
        (canvas.width, canvas.height),
        Image.Transform.AFFINE,
        tuple(to_source[:2].ravel()),
        Image.Resampling.BILINEAR,
        fillcolor=(PADDING,) * 3 if canvas.letterbox else _edge_colour(image),
    )
    return View(image, *_move_boxes(sample.boxes, matrix, (0, 0, *image.size)), _move(sample.points, matrix))


def _edge_colour(image: Image.Image) -> tuple[int, ...]:
    """What a transform uncovers continues the background; a fixed grey would frame a digit on black."""
    xs, ys = (0, image.width // 2, image.width - 1), (0, image.height // 2, image.height - 1)
    edge = [cast(tuple[int, ...], image.getpixel((x, y))) for x in xs for y in ys if (x, y) != (xs[1], ys[1])]
    return tuple(sorted(channel)[len(edge) // 2] for channel in zip(*edge, strict=True)) or (PADDING,) * 3


def _move(points: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    return np.asarray(points @ matrix[:2, :2].T + matrix[:2, 2])


def _move_boxes(boxes: np.ndarray, matrix: np.ndarray, region: Region) -> tuple[np.ndarray, np.ndarray]:
    if not len(boxes):
        return boxes, np.zeros(0)
    corners = _move(boxes[:, [[0, 1], [2, 1], [2, 3], [0, 3]]], matrix)
    moved = np.concatenate([corners.min(axis=1), corners.max(axis=1)], axis=1)
    cut = moved.clip(region[:2] * 2, region[2:] * 2)
    return cut, (cut[:, 2:] - cut[:, :2]).prod(axis=1) / (moved[:, 2:] - moved[:, :2]).prod(axis=1)
