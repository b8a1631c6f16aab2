"""Applying augmentations: the parameters are drawn once, then move the image, its boxes and its points alike."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import pairwise, product
from typing import Any, cast

import numpy as np
from PIL import Image

from convpipe.components.ops.boxes import area
from convpipe.components.ops.canvas import PADDING, Canvas
from convpipe.components.transforms.base import Bend, Region, Sample, Transform, View
from convpipe.components.transforms.geometry import affine

MESH = 12  # cells a side, within which a bend is taken as flat
LEAST_SHARE = 0.25  # an object that is fainter in a blend is neither a target nor background
EXTREMES = np.array([[0], [255]], np.float32)
OUTLINE = np.array([(x, y) for x, y in product(np.linspace(0, 1, 5), repeat=2) if {x, y} & {0, 1}])


def augment(
    sample: Sample,
    augmentations: Sequence[Transform],
    canvas: Canvas,
    generator: np.random.Generator,
    another: Callable[[], Sample] | None = None,
    progress: float = 0,
) -> View:
    """`another` draws the further samples that a mosaic or a blend needs."""
    draw = another or (lambda: sample)
    view = _laid_out(sample, augmentations, canvas, generator, draw, progress)
    return blend(
        view, augmentations, generator, lambda: _laid_out(draw(), augmentations, canvas, generator, draw, progress)
    )


def blend(
    view: View, augmentations: Sequence[Transform], generator: np.random.Generator, another: Callable[[], View]
) -> View:
    share = max((transform.share(generator) for transform in augmentations), default=0)
    if not share:
        return view
    other = another()
    classes = {
        n: (1 - share) * view.classes.get(n, 0) + share * other.classes.get(n, 0) for n in view.classes | other.classes
    }
    if isinstance(view.image, np.ndarray):
        return replace(view, image=(1 - share) * view.image + share * other.image, classes=classes)
    boxes, tags = np.concatenate([view.boxes, other.boxes]), np.concatenate([view.tags, other.tags])
    visible = np.concatenate([view.visible, other.visible * (share >= LEAST_SHARE)])
    return View(Image.blend(view.image, other.image, share), boxes, visible, tags, view.points, classes)


def changed_values(
    values: np.ndarray, extremes: np.ndarray, augmentations: Sequence[Transform], generator: np.random.Generator
) -> np.ndarray:
    for transform in augmentations:
        values = transform.values(values, extremes, generator)
    return values


def _laid_out(
    sample: Sample,
    augmentations: Sequence[Transform],
    canvas: Canvas,
    generator: np.random.Generator,
    another: Callable[[], Sample],
    progress: float,
) -> View:
    layouts = (transform.tiles(generator, canvas.width, canvas.height, progress) for transform in augmentations)
    regions = next(filter(None, layouts), None)
    if regions is None:
        return _render(sample, augmentations, canvas, generator, None)
    samples = [sample, *(another() for _ in regions[1:])]
    views = [
        _render(one, augmentations, canvas, generator, region) for one, region in zip(samples, regions, strict=True)
    ]
    page = Image.new("RGB", (canvas.width, canvas.height))
    for view, region in zip(views, regions, strict=True):
        page.paste(view.image, region)
    parts = zip(*((view.boxes, view.visible, view.tags, view.points) for view in views), strict=True)
    boxes, visible, tags, points = map(np.concatenate, parts)
    return View(page, boxes, visible, tags, points)


def _render(
    sample: Sample,
    augmentations: Sequence[Transform],
    canvas: Canvas,
    generator: np.random.Generator,
    tile: Region | None,
) -> View:
    """The whole canvas, or one tile of it, which shows a random window of the sample."""
    height, width = canvas.extent(sample.height, sample.width)
    left, top, right, bottom = region = tile or (0, 0, canvas.width, canvas.height)
    matrix = affine(x=-sample.width / 2, y=-sample.height / 2)
    colours, may_mirror = np.eye(4), sample.partners is not None or not len(sample.points)
    for transform in augmentations:
        step = transform.geometry(generator, sample.width, sample.height)
        if step is not None and (may_mirror or not _mirrors(step)):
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
    size, centre = (right - left, bottom - top), np.array([left + right, top + bottom]) / 2
    bends = [bend for transform in augmentations if (bend := transform.bend(generator, np.array(size)))]

    def move(points: np.ndarray) -> np.ndarray:
        return _bent(_move(points, matrix) - centre, bends) + centre

    method: tuple[Image.Transform, Any] = Image.Transform.AFFINE, tuple((to_source @ affine(x=left, y=top))[:2].ravel())
    if bends:
        method = Image.Transform.MESH, _mesh(size, bends, to_source @ affine(x=centre[0], y=centre[1]))
    fill = (PADDING,) * 3 if canvas.letterbox else _edge_colour(image)
    image = image.transform(size, *method, Image.Resampling.BILINEAR, fillcolor=fill)
    image = image.convert("RGB", tuple(colours[:3].ravel()))
    if any(transform.changes_values for transform in augmentations):
        values = changed_values(np.asarray(image, np.float32), EXTREMES, augmentations, generator)
        image = Image.fromarray((values.clip(0, 255) + 0.5).astype(np.uint8))
    points = sample.points[sample.partners] if len(sample.points) and _mirrors(matrix) else sample.points
    return View(image, *_move_boxes(sample.boxes, move, region), sample.tags, move(points), sample.classes)


def _mirrors(matrix: np.ndarray) -> bool:
    return bool(matrix[0, 0] * matrix[1, 1] < matrix[0, 1] * matrix[1, 0])


def _mesh(size: tuple[int, int], bends: list[Bend], to_source: np.ndarray) -> list[tuple[Region, list[float]]]:
    xs, ys = (np.unique(np.linspace(0, side, MESH + 1).round().astype(int)).tolist() for side in size)
    places = np.stack(np.meshgrid(xs, ys, indexing="ij"), axis=-1) - np.array(size) / 2
    for bend in bends:
        places = places + bend(places)
    nodes = _move(places, to_source).tolist()
    return [
        ((x0, y0, x1, y1), nodes[i][j] + nodes[i][j + 1] + nodes[i + 1][j + 1] + nodes[i + 1][j])
        for (i, (x0, x1)), (j, (y0, y1)) in product(enumerate(pairwise(xs)), enumerate(pairwise(ys)))
    ]


def _bent(sources: np.ndarray, bends: list[Bend]) -> np.ndarray:
    """Where content ends up. A bend says where it comes from, so that is solved by iteration."""
    for bend in reversed(bends if sources.size else []):
        places = sources
        for _ in range(20):
            places = sources - bend(places)
        sources = places
    return sources


def _edge_colour(image: Image.Image) -> tuple[int, ...]:
    """What a transform uncovers continues the background; a fixed grey would frame a digit on black."""
    xs, ys = (0, image.width // 2, image.width - 1), (0, image.height // 2, image.height - 1)
    edge = [cast(tuple[int, ...], image.getpixel((x, y))) for x in xs for y in ys if (x, y) != (xs[1], ys[1])]
    return tuple(sorted(channel)[len(edge) // 2] for channel in zip(*edge, strict=True))


def _move(points: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    return np.asarray(points @ matrix[:2, :2].T + matrix[:2, 2])


def _move_boxes(boxes: np.ndarray, move: Bend, region: Region) -> tuple[np.ndarray, np.ndarray]:
    if not len(boxes):
        return boxes, np.zeros(0)
    corners = move(boxes[:, None, :2] + OUTLINE * (boxes[:, None, 2:] - boxes[:, None, :2]))
    moved = np.concatenate([corners.min(axis=1), corners.max(axis=1)], axis=1)
    cut = moved.clip(region[:2] * 2, region[2:] * 2)
    return cut, area(cut) / np.maximum(area(moved), 1e-9)
