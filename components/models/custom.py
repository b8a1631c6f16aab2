"""The network that a list of layers describes."""

from collections import Counter
from typing import Any

import numpy as np
from keras import KerasTensor, layers
from numpy.typing import ArrayLike

from convpipe.components.errors import InputError
from convpipe.components.models import blocks
from convpipe.components.models.blocks import Features
from convpipe.components.models.layer_list import (
    LAYERS,
    Activation,
    Conv,
    Dense,
    Dropout,
    Filter,
    Flatten,
    GlobalPool,
    Layers,
    Pool,
)
from convpipe.components.ops.filters.linear import as_kernel
from convpipe.components.settings import Settings


def custom(x: KerasTensor, listed: Layers) -> Features:
    tensors, counts = [x], Counter[str]()
    for layer in listed:
        kind = LAYERS.name_of(layer)
        counts[kind] += 1
        if tensors[-1].ndim == 2 and isinstance(layer, Conv | Pool | GlobalPool):
            raise InputError(f"model.layers: {kind}{counts[kind]} follows a layer that gives a vector. Move it up.")
        tensors.append(_apply(layer, tensors[-1], f"{kind}{counts[kind]}"))
    return blocks.features_of(tensors)


def filter_layer(
    kernel: ArrayLike = "identity", channels: int = 1, padding: str = "same", **options: Any
) -> layers.Layer:
    """A Keras layer that cross-correlates each channel with a learnable kernel, which starts as this one."""
    start = as_kernel(kernel)
    layer = layers.DepthwiseConv2D(start.shape, padding=padding, use_bias=False, **options)
    layer.build((None, None, None, channels))
    layer.kernel.assign(np.tile(start[:, :, None, None], (1, 1, channels, 1)))
    return layer


def _apply(layer: Settings, x: KerasTensor, name: str) -> KerasTensor:
    match layer:
        case Conv(batch_norm=True):
            x = blocks.conv(
                x, layer.filters, layer.size, layer.stride, layer.padding, name=name, activation=None, use_bias=False
            )
            return blocks.activate(blocks.batch_norm(x, f"{name}.bn"), layer.activation, name)
        case Conv():
            return blocks.conv(
                x, layer.filters, layer.size, layer.stride, layer.padding, name=name, activation=layer.activation
            )
        case Filter():
            if x.ndim != 4:
                raise InputError(f"model.layers: {name} needs an image. Move it up, or use conv.")
            return filter_layer(layer.kernel, x.shape[-1], layer.padding, name=name)(x)
        case Pool():
            return blocks.pool(x, layer.size, layer.stride, layer.padding, layer.kind, name=name)
        case GlobalPool():
            return blocks.global_pool(x, name, layer.kind)
        case Dense():
            return blocks.dense(x, layer.units, name, layer.activation)
        case Flatten():
            return layers.Flatten(name=name)(x)
        case Dropout():
            return layers.Dropout(layer.rate, name=name)(x)
        case Activation():
            return layers.Activation(layer.function, name=name)(x)
    return blocks.batch_norm(x, name)
