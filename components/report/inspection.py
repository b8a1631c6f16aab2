"""A look inside a model, for one input."""

import heapq
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import count, islice
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from PIL import Image

from convpipe.components.figures.blocks import Block, PictureGrid, picture
from convpipe.components.figures.values import array_picture, grey_picture, sheet
from convpipe.components.modalities.base import Modality
from convpipe.components.models.fusion import fused
from convpipe.components.models.grad_cam import grad_cam
from convpipe.components.models.structure import blocks_of, is_map, output_of
from convpipe.components.models.summary import Field, receptive_fields

FILTERS, MAPS, UNITS, PATCHES, CLASSES = 64, 16, 4, 9, 3


@dataclass(frozen=True)
class InspectedModel:
    model: keras.Model
    backbone: str
    modality: Modality
    classes: list[str] | None  # of its first output, if it is a classifier
    best: Callable[[np.ndarray, int], list[tuple[str, float]]] | None = None  # an input's likeliest, with their scores
    preprocess: Callable[[Any], Any] = lambda canvases: canvases

    def canvas(self, values: np.ndarray) -> np.ndarray:
        return np.asarray(self.modality.fit(tf.constant(values[None]))[0])


def inspect(subject: InspectedModel, values: np.ndarray, others: Iterable[np.ndarray]) -> dict[str, list[Block]]:
    """The page's blocks, by section. The top patches are sought in `others`."""
    layers, canvas = depths(subject.model, subject.backbone), subject.canvas(values)
    sections = {"Grad-CAM": _attention(subject, values, canvas), "First-layer filters": _filters(subject.model)}
    if not layers:
        return sections
    network = fused(keras.Model(subject.model.input, [output_of(layer) for layer in layers]))
    respond = tf.function(
        lambda batch: tf.nest.flatten(network(subject.preprocess(batch))),
        input_signature=[tf.TensorSpec(subject.model.input.shape)],
        autograph=False,
    )
    maps = [tensor[0].numpy() for tensor in respond(canvas[None])]
    # The units that vary most over this input; one that is high everywhere shows nothing.
    units = [np.argsort(-one.reshape(-1, one.shape[-1]).std(axis=0))[:MAPS] for one in maps]
    pictures = [
        picture(
            sheet([_drawn(one[..., [unit]]) for unit in own], 4, 80), f"{layer.name}: {' x '.join(map(str, one.shape))}"
        )
        for layer, one, own in zip(layers, maps, units, strict=True)
    ]
    sections["Feature maps"] = [PictureGrid("By depth", pictures, "The channels that vary most over this input.", 330)]
    fields = receptive_fields(subject.model)
    searches = [
        TopPatches(layer.name, fields[layer.name], own[:UNITS]) for layer, own in zip(layers, units, strict=True)
    ]
    canvases = map(subject.canvas, others)
    while batch := list(islice(canvases, subject.modality.batch_size)):
        for search, responses in zip(searches, respond(np.stack(batch)), strict=True):
            search.consider(batch, responses.numpy())
    return sections | {"What excites a unit": [grid for search in searches for grid in search.grids(subject.modality)]}


class TopPatches:
    """The patches that most excite some units of one layer, at most one from each input."""

    def __init__(self, name: str, field: Field | None, units: np.ndarray) -> None:
        self.name, self.field, self._order = name, field, count()
        self.best: dict[int, list[tuple[float, int, np.ndarray]]] = {unit: [] for unit in units.tolist()}

    def consider(self, canvases: list[np.ndarray], responses: np.ndarray) -> None:
        for unit, best in self.best.items():
            for canvas, response in zip(canvases, responses[..., unit], strict=True):
                place = np.array(np.unravel_index(response.argmax(), response.shape))
                heapq.heappush(best, (float(response.max()), next(self._order), self._patch(canvas, place)))
                if len(best) > PATCHES:
                    heapq.heappop(best)

    def grids(self, modality: Modality) -> Iterator[PictureGrid]:
        pictures = [
            picture(
                sheet([modality.picture(patch.astype(modality.dtype)) for *_, patch in sorted(best)[::-1]], 3, 76),
                f"unit {unit}",
            )
            for unit, best in self.best.items()
            if best
        ]
        sees = " x ".join(map(str, self.field.size)) if self.field else "all"
        if pictures:
            yield PictureGrid(self.name, pictures, f"A unit here sees {sees} of the input.", 235)

    def _patch(self, canvas: np.ndarray, place: np.ndarray) -> np.ndarray:
        if self.field is None:
            return canvas
        size = np.minimum(self.field.size, canvas.shape[:-1])
        start = np.clip(
            self.field.start + place * self.field.step + (self.field.size - size) // 2, 0, canvas.shape[:-1] - size
        )
        return canvas[tuple(map(slice, start, start + size))].copy()


def _attention(subject: InspectedModel, values: np.ndarray, canvas: np.ndarray) -> list[Block]:
    pictures, caption = (
        [picture(_shrunk(subject.modality.picture(values)), "the input")],
        "Grad-CAM is for classifiers.",
    )
    if subject.classes and subject.best:
        best = subject.best(values, CLASSES)
        batch = np.repeat(subject.preprocess(canvas[None]), len(best), axis=0)
        heats = grad_cam(subject.model, batch, [subject.classes.index(name) for name, _ in best])
        shown = _shrunk(subject.modality.picture(values)) if values.ndim == 3 else values
        pictures += [
            picture(subject.modality.picture(shown, heat * score / max(best[0][1], 1e-9)), f"{name}: {score:.2f}")
            for (name, score), heat in zip(best, () if heats is None else heats, strict=False)
        ]
        caption = "Red marks what speaks for each of the likeliest classes. It is as faint as the class is unlikely."
    return [PictureGrid("Where it looks", pictures, caption, 240)]


def _filters(model: keras.Model) -> list[Block]:
    filters = first_filters(model)
    if filters is None:
        return []
    caption = f"{min(len(filters), FILTERS)} of {len(filters)}, each {' x '.join(map(str, filters.shape[1:]))}."
    return [PictureGrid("Filters", [picture(sheet(list(map(_drawn, filters[:FILTERS])), 16, 56))], caption, 930)]


def _drawn(values: np.ndarray) -> Image.Image:
    if values.ndim != 3:
        return array_picture(values)
    return grey_picture(values if values.shape[-1] == 3 else values.mean(axis=-1))


def _shrunk(image: Image.Image) -> Image.Image:
    image.thumbnail((480, 480))
    return image


def first_filters(model: keras.Model) -> np.ndarray | None:
    """The kernels of the first convolution, as [filters, ..., channels]."""
    kernels = (
        layer.kernel.numpy() for layer in model.layers if hasattr(layer, "kernel_size") and hasattr(layer, "kernel")
    )
    return next((np.moveaxis(kernel, -1, 0) for kernel in kernels), None)


def depths(model: keras.Model, backbone: str) -> list[keras.Layer]:
    """The last layer of each block that still has the block's own map."""
    found = []
    for block in (one.layers for one in blocks_of(model, backbone)):
        maps = [layer for layer in block if output_of(layer).ndim == model.input.ndim and is_map(output_of(layer))]
        # A transformer's blocks work on tokens, which become a map again only after the last.
        first = next((layer for layer in maps if layer.weights), maps[0] if maps and "grid" in maps[0].name else None)
        found += [layer for layer in maps if first and output_of(layer).shape[1:-1] == output_of(first).shape[1:-1]][
            -1:
        ]
    return found
