"""Putting a head on a backbone."""

from collections.abc import Callable
from itertools import dropwhile
from pkgutil import resolve_name
from typing import Any

import keras
import numpy as np

from components.errors import InputError
from components.models import Pretrained, architecture_named
from components.models.blocks import Features
from components.models.pretrained import load_weights

HEAD = "head"  # the names of a head's layers start with this; all other layers are the backbone


def assemble(name: str, input_size: tuple[int, int], weights: str, head: Callable[[Features], Any]) -> keras.Model:
    """A model from float RGB in 0..255 to the outputs of `head`."""
    architecture = architecture_named(name)
    if min(input_size) < architecture.smallest_size:
        raise InputError(
            f"model.input_size {list(input_size)} is too small: {name} needs {architecture.smallest_size} px a side."
        )
    statistics = architecture.pretrained or Pretrained
    mean, deviation = np.array(statistics.mean), np.array(statistics.deviation)
    images = keras.Input((*input_size, 3), name="images")
    normalise = keras.layers.Rescaling((1 / 255 / deviation).tolist(), (-mean / deviation).tolist(), name="normalise")
    model = keras.Model(images, head(resolve_name(architecture.builder)(normalise(images))), name=name)
    if weights != "none":
        load_weights(backbone_layers(model), name, weights)
    return model


def backbone_layers(model: keras.Model) -> list[keras.Layer]:
    return [layer for layer in model.layers if not layer.name.startswith(HEAD)]


def head_layers(model: keras.Model) -> list[keras.Layer]:
    return [layer for layer in model.layers if layer.name.startswith(HEAD)]


def layers_from_stride(model: keras.Model, stride: int) -> list[str]:
    """The backbone's layers from the first whose output is `stride` times smaller than the image.

    BatchNorm is not among them: small batches would spoil its pretrained statistics, and fixed ones fold away.
    Nor are depthwise convolutions, which have few weights to adapt and slow gradients.
    """
    most = -(-model.input.shape[1] // stride)
    later = dropwhile(
        lambda layer: not most >= layer.output.shape[1] > 1 or layer.output.ndim < 4, backbone_layers(model)
    )
    return [
        layer.name
        for layer in later
        if not isinstance(layer, keras.layers.BatchNormalization | keras.layers.DepthwiseConv2D)
    ]
