"""Applying augmentations to a signal or a volume. What is uncovered at an edge continues the edge."""

from collections.abc import Callable, Sequence

import numpy as np

from convpipe.components.transforms.apply import blend, changed_values
from convpipe.components.transforms.base import Sample, Transform, View


def augment_array(
    sample: Sample, augmentations: Sequence[Transform], generator: np.random.Generator, another: Callable[[], Sample]
) -> View:
    def render(one: Sample) -> View:
        values = _moved(one.image, augmentations, generator)
        if any(step.changes_values for step in augmentations):
            flat = values.reshape(-1, values.shape[-1])
            values = changed_values(values, np.stack([flat.min(axis=0), flat.max(axis=0)]), augmentations, generator)
        return View(values.astype(np.float32), one.boxes, np.zeros(0), one.tags, one.points, one.classes)

    return blend(render(sample), augmentations, generator, lambda: render(another()))


def _moved(values: np.ndarray, augmentations: Sequence[Transform], generator: np.random.Generator) -> np.ndarray:
    from scipy import ndimage

    sides = np.array(values.shape[:-1])
    rank, matrix = len(sides), np.eye(len(sides) + 1)
    for step in augmentations:
        if (own := step.motion(generator, sides)) is not None:
            matrix = own @ matrix
    bends = [bend for step in augmentations if (bend := step.bend(generator, sides))]
    inverse, centre = np.linalg.inv(matrix), (sides - 1) / 2
    linear, shift = inverse[:rank, :rank], inverse[:rank, rank]
    if not bends and np.array_equal(np.abs(linear), np.eye(rank)):  # shifts and flips need no blurring
        for axis, side in enumerate(sides):
            places = linear[axis, axis] * (np.arange(side) - centre[axis]) + centre[axis] + round(shift[axis])
            values = values.take(places.astype(int), axis, mode="clip")
        return values
    places = np.moveaxis(np.indices(tuple(sides)), 0, -1) - centre
    places = (places + sum(bend(places) for bend in bends)) @ linear.T + shift + centre
    channels = (
        ndimage.map_coordinates(one, np.moveaxis(places, -1, 0), order=1, mode="nearest")
        for one in np.moveaxis(values, -1, 0)
    )
    return np.stack(list(channels), axis=-1)
