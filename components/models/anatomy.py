"""The parts of a built model: its blocks, and where the head meets the backbone."""

import math
from itertools import dropwhile

import keras
from keras import KerasTensor, layers, tree

from components.models.assembly import HEAD, backbone_layers, head_layers


def output_of(layer: keras.Layer) -> KerasTensor:
    return tree.flatten(layer.output)[0]


def is_map(tensor: KerasTensor) -> bool:
    return bool(math.prod(tensor.shape[1:-1]) > 1)


def blocks_of(model: keras.Model) -> list[list[keras.Layer]]:
    """The backbone's layers. A block starts with the first weights that work on a smaller map, or on none."""
    every = backbone_layers(model)
    last_map = max((place for place, layer in enumerate(every) if is_map(output_of(layer))), default=-1)
    blocks: list[list[keras.Layer]] = [[]]
    least = math.inf
    for place, layer in enumerate(every):
        size = math.prod(output_of(layer).shape[1:-1])
        if layer.weights and size < least and (size > 1 or place > last_map):  # not a gate inside a block
            blocks += [[]] * (least < math.inf)
            least = size
        blocks[-1].append(layer)
    return blocks


def layers_from_stride(model: keras.Model, stride: int) -> list[str]:
    """The backbone's layers from the first whose output is `stride` times smaller than the image.

    BatchNorm is not among them: small batches would spoil its pretrained statistics, and fixed ones fold away.
    Nor are depthwise convolutions, which have few weights to adapt and slow gradients.
    """
    most = -(-model.input.shape[1] // stride)
    later = dropwhile(lambda one: not (is_map(x := output_of(one)) and x.shape[1] <= most), backbone_layers(model))
    return [layer.name for layer in later if not isinstance(layer, layers.BatchNormalization | layers.DepthwiseConv2D)]


def split_at_head(model: keras.Model) -> tuple[keras.Model, keras.Model]:
    """Two models on the same variables: to the list of tensors that the head reads, and from there."""
    made_in_head = {id(tensor) for layer in head_layers(model) for tensor in tree.flatten(layer.output)}
    main_first = sorted(head_layers(model), key=lambda layer: layer.name != HEAD)
    read = {id(x): x for layer in main_first for x in tree.flatten(layer.input) if id(x) not in made_in_head}
    return keras.Model(model.input, list(read.values())), keras.Model(list(read.values()), model.output)
