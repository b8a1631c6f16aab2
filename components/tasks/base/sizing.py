"""The input size of a network that predicts on a grid of cells."""

from collections.abc import Sequence

import numpy as np

from convpipe.components.data.examples import Example, image_sizes
from convpipe.components.errors import InputError
from convpipe.components.models.settings import ModelSettings

STEP = 32  # the coarsest stride


def grid_size(settings: ModelSettings, examples: Sequence[Example], long_side: float) -> tuple[int, ...]:
    """The user's, or else about that long, in a shape that wastes little on padding."""
    if size := settings.sides(2):
        if size[0] % STEP or size[1] % STEP:
            nearest = [max(STEP, STEP * round(side / STEP)) for side in size]
            raise InputError(f"model.input_size: this model needs multiples of {STEP}, such as {nearest}.")
        return size
    images = image_sizes(examples)
    shape = np.percentile(images / images.max(axis=1, keepdims=True), 90, axis=0)
    return tuple((np.ceil(shape * round(long_side / STEP) - 0.25).clip(2) * STEP).astype(int).tolist())


def usual_long_side(examples: Sequence[Example], device: str) -> float:
    """The default long side of the input, for images that one object fills much of."""
    return float(np.clip(np.median(image_sizes(examples).max(axis=1)), 3 * STEP, 256 if device == "cpu" else 384))


def scaled_sizes(size: tuple[int, ...], scales: Sequence[float] = (1, 0.8, 1.25), step: int = STEP) -> list[list[int]]:
    """Input sizes of about the same shape, for `tune`."""
    scaled = (size if scale == 1 else [step * max(2, round(scale * side / step)) for side in size] for scale in scales)
    return list(map(list, dict.fromkeys(map(tuple, scaled))))
