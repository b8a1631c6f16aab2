"""Applying a recipe: the parameters are drawn once, then move the image, its boxes and its points alike."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import cast

import numpy as np
from PIL import Image

from components.ops.boxes import area
from components.ops.canvas import PADDING, Canvas
from components.transforms.base import Region, Sample, Transform
from components.transforms.geometry import affine


@dataclass(frozen=True)
class View:
    """What the network sees, with positions in the canvas's pixels. No box or point is dropped."""

    image: Image.Image
    boxes: np.ndarray  # [N, 4], cut to what is in view
    visible: np.ndarray  # [N], the share of each box that is in view
    tags: np.ndarray  # [N]
    points: np.ndarray  # [K, 2], perhaps outside


def augment(
    sample: Sample,
    recipe: Sequence[Transform],
    canvas: Canvas,
    generator: np.random.Generator,
    another: Callable[[], Sample] | None = None,
    progress: float = 0,
) -> View:
    """`another` draws the further samples that a mosaic needs."""
    layouts = (transform.tiles(generator, canvas.width, canvas.height, progress) for transform in recipe)
    regions = next(filter(None, layouts), None)
    if regions is None:
        return _render(sample, recipe, canvas, generator, None)
    samples = [sample, *(another() if another else sample for _ in regions[1:])]
    views = [_render(one, recipe, canvas, generator, region) for one, region in zip(samples, regions, strict=True)]
    page = Image.new("RGB", (canvas.width, canvas.height))
    for view, region in zip(views, regions, strict=True):
        page.paste(view.image, region)
    parts = zip(*((view.boxes, view.visible, view.tags, view.points) for view in views), strict=True)
    return View(page, *map(np.concatenate, parts))


def _render(
    sample: Sample, recipe: Sequence[Transform], canvas: Canvas, generator: np.random.Generator, tile: Region | None
) -> View:
    """The whole canvas, or one tile of it, which shows a random window of the sample."""
    height, width = canvas.extent(sample.height, sample.width)
    left, top, right, bottom = region = tile or (0, 0, canvas.width, canvas.height)
    matrix = affine(x=-sample.width / 2, y=-sample.height / 2)
    colours = np.eye(4)
    for transform in recipe:
        if (step := transform.geometry(generator, sample.width, sample.height)) is not None:
            matrix = step @ matrix
        if (step := transform.colour(generator)) is not None:
            colours = step @ colours
    x, y = width / 2, height / 2
    if tile:
        room = np.array([width, height]) * abs(np.linalg.det(matrix)) ** 0.5 - (right - left, bottom - top)
        x, y = generator.uniform(-0.5, 0.5, 2) * room + ((left + right) / 2, (top + bottom) / 2)
    # The fit comes last, so that a rotation is a true one even where the canvas stretches the image.
    matrix = affine(xx=width / sample.width, yy=height / sample.height, x=x, y=y) @ matrix

    image = sample.image
    to_source = affine(xx=image.width / sample.width, yy=image.height / sample.height) @ np.linalg.inv(matrix)
    image = image.transform(
        (right - left, bottom - top),
        Image.Transform.AFFINE,
        tuple((to_source @ affine(x=left, y=top))[:2].ravel()),
        Image.Resampling.BILINEAR,
        fillcolor=(PADDING,) * 3 if canvas.letterbox else _edge_colour(image),
    ).convert("RGB", tuple(colours[:3].ravel()))
    return View(image, *_move_boxes(sample.boxes, matrix, region), sample.tags, _move(sample.points, matrix))


def _edge_colour(image: Image.Image) -> tuple[int, ...]:
    """What a transform uncovers continues the background; a fixed grey would frame a digit on black."""
    xs, ys = (0, image.width // 2, image.width - 1), (0, image.height // 2, image.height - 1)
    edge = [cast(tuple[int, ...], image.getpixel((x, y))) for x in xs for y in ys if (x, y) != (xs[1], ys[1])]
    return tuple(sorted(channel)[len(edge) // 2] for channel in zip(*edge, strict=True))


def _move(points: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    return np.asarray(points @ matrix[:2, :2].T + matrix[:2, 2])


def _move_boxes(boxes: np.ndarray, matrix: np.ndarray, region: Region) -> tuple[np.ndarray, np.ndarray]:
    if not len(boxes):
        return boxes, np.zeros(0)
    corners = _move(boxes[:, [[0, 1], [2, 1], [2, 3], [0, 3]]], matrix)
    moved = np.concatenate([corners.min(axis=1), corners.max(axis=1)], axis=1)
    cut = moved.clip(region[:2] * 2, region[2:] * 2)
    return cut, area(cut) / np.maximum(area(moved), 1e-9)
