"""Applying augmentations: the parameters are drawn once, then move the image, its boxes and its points alike."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import product

import cv2
import numpy as np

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
    if view.image.dtype != np.uint8:
        return replace(view, image=(1 - share) * view.image + share * other.image, classes=classes)
    boxes, tags = np.concatenate([view.boxes, other.boxes]), np.concatenate([view.tags, other.tags])
    visible = np.concatenate([view.visible, other.visible * (share >= LEAST_SHARE)])
    return View(
        cv2.addWeighted(view.image, 1 - share, other.image, share, 0), boxes, visible, tags, view.points, classes
    )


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
    page = np.empty((canvas.height, canvas.width, 3), np.uint8)
    for view, (left, top, right, bottom) in zip(views, regions, strict=True):
        page[top:bottom, left:right] = view.image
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
    # OpenCV has the centre of a pixel at whole numbers, and we have its corner there.
    to_source = affine(image.shape[1] / sample.width, 0, 0, image.shape[0] / sample.height, -0.5, -0.5)
    to_source = to_source @ np.linalg.inv(matrix)
    size, centre = (right - left, bottom - top), np.array([left + right, top + bottom]) / 2
    bends = [bend for transform in augmentations if (bend := transform.bend(generator, np.array(size)))]

    def move(points: np.ndarray) -> np.ndarray:
        return _bent(_move(points, matrix) - centre, bends) + centre

    fill = (PADDING,) * 3 if canvas.letterbox else _edge_colour(image)
    if bends:
        xs, ys = _source_maps(size, bends, to_source @ affine(x=centre[0], y=centre[1]))
        image = cv2.remap(image, xs, ys, cv2.INTER_LINEAR, borderValue=fill)
    else:
        to_source = to_source @ affine(x=left + 0.5, y=top + 0.5)
        image = cv2.warpAffine(
            image, to_source[:2], size, flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, borderValue=fill
        )
    image = cv2.transform(image, colours[:3])
    if any(transform.changes_values for transform in augmentations):
        values = changed_values(image.astype(np.float32), EXTREMES, augmentations, generator)
        image = (values.clip(0, 255) + 0.5).astype(np.uint8)
    points = sample.points[sample.partners] if len(sample.points) and _mirrors(matrix) else sample.points
    return View(image, *_move_boxes(sample.boxes, move, region), sample.tags, move(points), sample.classes)


def _mirrors(matrix: np.ndarray) -> bool:
    return bool(matrix[0, 0] * matrix[1, 1] < matrix[0, 1] * matrix[1, 0])


def _source_maps(size: tuple[int, int], bends: list[Bend], to_source: np.ndarray) -> np.ndarray:
    """[2, height, width]: the x and y that each pixel comes from, interpolated between the nodes of a mesh."""
    places = np.stack(np.meshgrid(*(np.linspace(-side / 2, side / 2, MESH + 1) for side in size)), axis=-1)
    for bend in bends:
        places = places + bend(places)
    across, down = (
        np.maximum(1 - np.abs((np.arange(side)[:, None] + 0.5) * MESH / side - np.arange(MESH + 1)), 0) for side in size
    )
    return np.asarray(down @ np.moveaxis(_move(places, to_source), -1, 0) @ across.T, np.float32)


def _bent(sources: np.ndarray, bends: list[Bend]) -> np.ndarray:
    """Where content ends up. A bend says where it comes from, so that is solved by iteration."""
    for bend in reversed(bends if sources.size else []):
        places = sources
        for _ in range(20):
            places = sources - bend(places)
        sources = places
    return sources


def _edge_colour(image: np.ndarray) -> list[int]:
    """What a transform uncovers continues the background; a fixed grey would frame a digit on black."""
    y, x = image.shape[0] // 2, image.shape[1] // 2
    edge = image[[0, 0, 0, y, y, -1, -1, -1], [0, x, -1, 0, -1, 0, x, -1]]
    return list(np.sort(edge, axis=0)[len(edge) // 2].tolist())


def _move(points: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    return np.asarray(points @ matrix[:2, :2].T + matrix[:2, 2])


def _move_boxes(boxes: np.ndarray, move: Bend, region: Region) -> tuple[np.ndarray, np.ndarray]:
    if not len(boxes):
        return boxes, np.zeros(0)
    corners = move(boxes[:, None, :2] + OUTLINE * (boxes[:, None, 2:] - boxes[:, None, :2]))
    moved = np.concatenate([corners.min(axis=1), corners.max(axis=1)], axis=1)
    cut = moved.clip(region[:2] * 2, region[2:] * 2)
    return cut, area(cut) / np.maximum(area(moved), 1e-9)
