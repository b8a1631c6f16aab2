"""Pictures of signals, volumes, filters and heat."""

import numpy as np
from PIL import Image, ImageDraw

from convpipe.components.figures.drawing import COLOURS, side_by_side
from convpipe.components.ops.arrays import resample

CURVE_SIZE = (300, 180)
VIEW_SIDE = 120
HOT = np.array([(0, 0, 140), (0, 150, 255), (255, 240, 0), (230, 0, 0)])


def array_picture(values: np.ndarray, heat: np.ndarray | None = None) -> Image.Image:
    """A signal as a curve for each channel; a volume as its mean along each axis."""
    if values.ndim == 2:
        return _curves(values, heat)
    views = []
    for axis in range(3):
        mean = values.mean(axis=(axis, 3))
        view = grey_picture(mean, gamma=0.5).resize(_fitted(mean.shape), Image.Resampling.NEAREST)
        views.append(view if heat is None else with_heat(view, heat.max(axis=axis)))
    return side_by_side(*views)


def grey_picture(values: np.ndarray, gamma: float = 1) -> Image.Image:
    """[height, width] or [height, width, 3], stretched from its least to its most."""
    shares = (values - values.min()) / max(np.ptp(values), 1e-12)
    return Image.fromarray((255 * shares**gamma).astype(np.uint8)).convert("RGB")


def with_heat(image: Image.Image, heat: np.ndarray) -> Image.Image:
    fine = resample(heat.astype(np.float32), (image.height, image.width))
    colours = np.stack([np.interp(fine, np.linspace(0, 1, len(HOT)), channel) for channel in HOT.T], axis=-1)
    return Image.blend(image.convert("L").convert("RGB"), Image.fromarray(colours.astype(np.uint8)), 0.45)


def sheet(pictures: list[Image.Image], columns: int, side: int) -> Image.Image:
    """A grid of pictures, each enlarged or shrunk to fit a square."""
    rows = -(-len(pictures) // columns)
    scale = side / max(max(one.size) for one in pictures)
    width, height = (round(scale * max(one.size[axis] for one in pictures)) + 2 for axis in (0, 1))
    page = Image.new("RGB", (min(columns, len(pictures)) * width, rows * height), "white")
    for place, one in enumerate(pictures):
        size = max(1, round(one.width * scale)), max(1, round(one.height * scale))
        fitted = one.resize(size, Image.Resampling.NEAREST if scale > 1 else Image.Resampling.BILINEAR)
        page.paste(fitted, (place % columns * width + 1, place // columns * height + 1))
    return page


def _fitted(shape: tuple[int, ...]) -> tuple[int, int]:
    return max(1, VIEW_SIDE * shape[1] // max(shape)), max(1, VIEW_SIDE * shape[0] // max(shape))


def _curves(values: np.ndarray, heat: np.ndarray | None) -> Image.Image:
    width, height = (2 * side for side in CURVE_SIZE)  # drawn large and shrunk, for smooth lines
    page = Image.new("RGB", (width, height), "#f3f6f9")
    page = page if heat is None else with_heat(page, heat[None])
    shown = values[:, : len(COLOURS)]
    ys = height * (0.95 - 0.9 * (shown - shown.min()) / max(np.ptp(shown), 1e-12))
    xs = (np.arange(len(shown)) + 0.5) * width / len(shown)
    for own, colour in zip(ys.T, COLOURS[1:] + COLOURS[:1], strict=False):
        ImageDraw.Draw(page).line(np.stack([xs, own], axis=1).ravel().tolist(), colour, 3)
    return page.resize(CURVE_SIZE, Image.Resampling.LANCZOS)
