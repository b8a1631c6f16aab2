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

from components.figures.blocks import Block, Gallery, picture
from components.figures.values import array_picture, grey_picture, sheet
from components.inputs.kind import Kind
from components.models.anatomy import output_of
from components.models.fusion import fused
from components.models.looking import depths, first_filters, grad_cam
from components.models.summary import Field, receptive_fields

FILTERS, MAPS, UNITS, PATCHES, CLASSES = 64, 16, 4, 9, 3


@dataclass(frozen=True)
class Subject:
    model: keras.Model
    kind: Kind
    classes: list[str] | None  # of its first output, if it is a classifier
    preprocessed: Callable[[Any], Any] = lambda canvases: canvases

    def canvas(self, values: np.ndarray) -> np.ndarray:
        return np.asarray(self.kind.fit(tf.constant(values[None]))[0])


def inspect(subject: Subject, values: np.ndarray, others: Iterable[np.ndarray]) -> dict[str, list[Block]]:
    """By section. The patches come from `others`."""
    layers, canvas = depths(subject.model), subject.canvas(values)
    sections = {"Grad-CAM": _attention(subject, values, canvas), "First-layer filters": _filters(subject.model)}
    if not layers:
        return sections
    network = fused(keras.Model(subject.model.input, [output_of(layer) for layer in layers]))
    respond = tf.function(
        lambda batch: tf.nest.flatten(network(subject.preprocessed(batch))),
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
    sections["Feature maps"] = [Gallery("By depth", pictures, "The channels that vary most over this input.", 330)]
    fields = receptive_fields(subject.model)
    hunts = [Hunt(layer.name, fields[layer.name], own[:UNITS]) for layer, own in zip(layers, units, strict=True)]
    canvases = map(subject.canvas, others)
    while batch := list(islice(canvases, subject.kind.batch_size)):
        for hunt, responses in zip(hunts, respond(np.stack(batch)), strict=True):
            hunt.consider(batch, responses.numpy())
    return sections | {"What excites a unit": [gallery for hunt in hunts for gallery in hunt.galleries(subject.kind)]}


class Hunt:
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

    def galleries(self, kind: Kind) -> Iterator[Gallery]:
        pictures = [
            picture(
                sheet([kind.picture(patch.astype(kind.dtype)) for *_, patch in sorted(best)[::-1]], 3, 76),
                f"unit {unit}",
            )
            for unit, best in self.best.items()
            if best
        ]
        sees = " x ".join(map(str, self.field.size)) if self.field else "all"
        if pictures:
            yield Gallery(self.name, pictures, f"A unit here sees {sees} of the input.", 235)

    def _patch(self, canvas: np.ndarray, place: np.ndarray) -> np.ndarray:
        if self.field is None:
            return canvas
        size = np.minimum(self.field.size, canvas.shape[:-1])
        start = np.clip(
            self.field.start + place * self.field.step + (self.field.size - size) // 2, 0, canvas.shape[:-1] - size
        )
        return canvas[tuple(map(slice, start, start + size))].copy()


def _attention(subject: Subject, values: np.ndarray, canvas: np.ndarray) -> list[Block]:
    pictures, caption = [picture(_shrunk(subject.kind.picture(values)), "the input")], "Grad-CAM is for classifiers."
    if subject.classes:
        twice = subject.preprocessed(np.stack([canvas, canvas]))
        likeliest = np.argsort(-tf.nest.flatten(subject.model(twice))[0][0].numpy())[:CLASSES].tolist()
        heats = grad_cam(subject.model, np.repeat(twice[:1], len(likeliest), axis=0), likeliest)
        shown = _shrunk(subject.kind.picture(values)) if values.ndim == 3 else values
        pictures += [
            picture(subject.kind.picture(shown, heat), subject.classes[number])
            for number, heat in zip(likeliest, () if heats is None else heats, strict=False)
        ]
        caption = "Red marks what speaks for each of the likeliest classes, the likeliest first."
    return [Gallery("Where it looks", pictures, caption, 240)]


def _filters(model: keras.Model) -> list[Block]:
    filters = first_filters(model)
    if filters is None:
        return []
    caption = f"{min(len(filters), FILTERS)} of {len(filters)}, each {' x '.join(map(str, filters.shape[1:]))}."
    return [Gallery("Filters", [picture(sheet(list(map(_drawn, filters[:FILTERS])), 16, 56))], caption, 930)]


def _drawn(values: np.ndarray) -> Image.Image:
    if values.ndim != 3:
        return array_picture(values)
    return grey_picture(values if values.shape[-1] == 3 else values.mean(axis=-1))


def _shrunk(image: Image.Image) -> Image.Image:
    image.thumbnail((480, 480))
    return image
