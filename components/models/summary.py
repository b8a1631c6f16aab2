"""What each layer of a model gives, holds, costs and sees."""

import math
from dataclasses import dataclass
from typing import Any

import keras
import numpy as np
from keras import layers, tree

from convpipe.components.models.structure import blocks_of


@dataclass(frozen=True)
class Field:
    """The part of the input that one unit sees, along each axis, in the input's own units."""

    size: np.ndarray
    step: np.ndarray  # between neighbouring units
    start: np.ndarray  # of the first unit's; below 0 in the padding


@dataclass(frozen=True)
class Row:
    name: str
    kind: str
    block: int | None  # as `train.freeze` counts them; None in the head
    output: list[int]
    parameters: int
    multiply_adds: int
    receptive_field: list[int] | None  # None where a unit sees the whole input


def summarise(model: keras.Model, backbone: str) -> list[Row]:
    numbers = {
        layer.name: number for number, block in enumerate(blocks_of(model, backbone), start=1) for layer in block.layers
    }
    fields, rows = receptive_fields(model), []
    for layer in model.layers:
        shape, field = list(tree.flatten(layer.output)[0].shape[1:]), fields[layer.name]
        seen = field.size.tolist() if field else None
        rows.append(
            Row(
                layer.name, type(layer).__name__, numbers.get(layer.name), shape, _parameters(layer), _cost(layer), seen
            )
        )
    return rows


def receptive_fields(model: keras.Model) -> dict[str, Field | None]:
    """Each layer's receptive field. Where branches meet the widest counts, but a global gate does not."""
    ones = np.ones(model.input.ndim - 2, int)
    known: dict[int, Field | None] = {id(model.input): Field(ones, ones, 0 * ones)}
    fields = {model.operations[0].name: known[id(model.input)]}
    for operation in model.operations[1:]:
        arriving = [field for x in tree.flatten(operation.input) if (field := known.get(id(x)))]
        field = None
        if arriving and tree.flatten(operation.output)[0].ndim == model.input.ndim:
            widest = np.argmax([one.size for one in arriving], axis=0), np.arange(len(ones))
            parts = (np.array([getattr(one, part) for one in arriving])[widest] for part in ("size", "step", "start"))
            field = _through(operation, Field(*parts))
        fields[operation.name] = field
        known |= {id(x): field for x in tree.flatten(operation.output)}
    return fields


def _through(layer: Any, field: Field) -> Field | None:
    kind = type(layer).__name__
    if kind.startswith("Global"):
        return None
    if kind.startswith("ZeroPadding"):
        return Field(field.size, field.step, field.start - np.reshape(layer.padding, (-1, 2))[:, 0] * field.step)
    if kind.startswith("UpSampling"):
        return Field(field.size, np.maximum(field.step // np.array(layer.size), 1), field.start)
    window = getattr(layer, "kernel_size", None) or getattr(layer, "pool_size", None)
    if window is None:
        return field
    reach, strides = (np.array(window) - 1) * getattr(layer, "dilation_rate", 1), np.array(layer.strides)
    before, after = np.array(layer.input.shape[1:-1]), np.array(layer.output.shape[1:-1])
    padding = np.maximum((after - 1) * strides + reach + 1 - before, 0) // 2
    return Field(field.size + reach * field.step, field.step * strides, field.start - padding * field.step)


def _parameters(layer: keras.Layer) -> int:
    if isinstance(layer, layers.Normalization):
        return 0
    return sum(math.prod(one.shape) for one in layer.weights if not one.name.startswith("moving_"))


def _cost(layer: keras.Layer) -> int:
    """Each weight of a kernel is used once at each place of the output."""
    if isinstance(layer, keras.Model):
        return sum(map(_cost, layer.layers))
    kernels = sum(math.prod(one.shape) for one in layer.weights if one.name.endswith("kernel"))
    return kernels and kernels * math.prod(tree.flatten(layer.output)[0].shape[1:-1])
