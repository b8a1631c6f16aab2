"""Generated pictures on textured ground, for `sample:shapes` and `sample:arrows`."""

import numpy as np
from numpy.random import Generator
from PIL import Image, ImageDraw

from convpipe.components.data.examples import Box, Labels, Point
from convpipe.components.ops.boxes import area, intersection

OUTLINES = {
    "triangle": [(0.5, 0), (1, 1), (0, 1)],
    "rectangle": [(0, 0), (1, 0), (1, 1), (0, 1)],
    "ellipse": [(0.5 + 0.5 * np.cos(angle), 0.5 + 0.5 * np.sin(angle)) for angle in np.arange(48) * np.pi / 24],
}
SMALLEST, LARGEST = 14, 170  # the square root of an object's area, in pixels
MOST_HIDDEN = 0.35  # of the smaller of two overlapping boxes
OVERSAMPLING = 2  # for smooth edges
ARROW = {"tip": (1, 0), "left_barb": (0.2, -0.6), "tail": (-1, 0), "right_barb": (0.2, 0.6)}


def scene(seed: int) -> tuple[Labels, Image.Image]:
    """Small and large, tall and wide, overlapping objects."""
    generator = np.random.default_rng(seed)
    size = int(generator.integers(280, 401)), int(generator.integers(200, 281))
    size = size[::-1] if generator.random() < 0.25 else size
    image = _ground(generator, size)
    draw, boxes = ImageDraw.Draw(image), []
    for corners in _layout(generator, size):
        name = str(generator.choice(list(OUTLINES)))
        outline = (corners[:2] + np.array(OUTLINES[name]) * (corners[2:] - corners[:2])) * OVERSAMPLING
        draw.polygon(outline.ravel().tolist(), _colour(generator))
        boxes.append(Box(name, tuple(corners.tolist())))
    return Labels(boxes=tuple(boxes)), image.reduce(OVERSAMPLING)


def arrow(seed: int) -> tuple[Labels, Image.Image]:
    """One picture in ten is empty."""
    generator = np.random.default_rng([1, seed])
    image = _ground(generator, (128, 96))
    if generator.random() < 0.1:
        return Labels(), image.reduce(OVERSAMPLING)
    turn = generator.uniform(20, 36) * np.exp(1j * generator.uniform(0, 2 * np.pi))
    centre = complex(*generator.uniform((38, 38), (90, 58)))
    tip, left, tail, right = corners = [centre + turn * complex(*place) for place in ARROW.values()]
    outline = [tip, left, 0.65 * left + 0.35 * right, tail, 0.35 * left + 0.65 * right, right]
    ImageDraw.Draw(image).polygon([(z.real * OVERSAMPLING, z.imag * OVERSAMPLING) for z in outline], _colour(generator))
    points = (Point(name, (float(z.real), float(z.imag))) for name, z in zip(ARROW, corners, strict=True))
    return Labels(points=tuple(points)), image.reduce(OVERSAMPLING)


def _colour(generator: Generator) -> tuple[int, ...]:
    channels = [generator.integers(70), generator.integers(256), generator.integers(185, 256)]
    return tuple(generator.permutation(channels).tolist())


def _layout(generator: Generator, size: tuple[int, int]) -> list[np.ndarray]:
    """Largest first, so that no small object is painted over. About one scene in ten is empty."""
    placed = np.zeros((0, 4))
    for _ in range(generator.integers(10)):
        side, wider = SMALLEST * (LARGEST / SMALLEST) ** generator.random(), 3 ** generator.uniform(-0.5, 0.5)
        extent = np.minimum([side * wider, side / wider], np.array(size) - 2).round()
        start = generator.integers(size - extent)
        box = np.concatenate([start, start + extent])
        if (intersection(box, placed) <= MOST_HIDDEN * np.minimum(area(box), area(placed))).all():
            placed = np.vstack([placed, box])
    return list(placed[np.argsort(-area(placed))])


def _ground(generator: Generator, size: tuple[int, int]) -> Image.Image:
    """Clouds at three scales, crossed by stray lines."""
    pixels = np.zeros((size[1], size[0], 3)) + generator.uniform(90, 160, 3)
    for cells, strength in ((4, 22), (20, 14), (110, 12)):
        noise = Image.fromarray(generator.normal(128, strength, (cells, cells, 3)).clip(0, 255).astype(np.uint8))
        pixels += np.asarray(noise.resize(size, Image.Resampling.BICUBIC)) - 128.0
    image = Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).resize(
        (size[0] * OVERSAMPLING, size[1] * OVERSAMPLING)
    )
    for _ in range(generator.integers(3, 9)):
        ends = (generator.random((2, 2)) * image.size).ravel().tolist()
        ImageDraw.Draw(image).line(ends, tuple(generator.integers(256, size=3).tolist()), int(generator.integers(1, 5)))
    return image
