"""The parts of a built model: its blocks, and where the head meets the backbone."""

import math
from dataclasses import dataclass
from itertools import pairwise
from pkgutil import resolve_name

import keras
from keras import KerasTensor, layers, tree

from convpipe.components.models import ARCHITECTURES
from convpipe.components.models.assembly import HEAD, backbone_layers, head_layers
from convpipe.components.models.blocks import DECLARED_BLOCKS, Strides


def output_of(layer: keras.Layer) -> KerasTensor:
    return tree.flatten(layer.output)[0]


def is_map(tensor: KerasTensor) -> bool:
    return bool(math.prod(tensor.shape[1:-1]) > 1)


@dataclass(frozen=True)
class BackboneBlock:
    stride: int | None  # None for dense layers
    layers: list[keras.Layer]


def blocks_of(model: keras.Model, backbone: str) -> list[BackboneBlock]:
    """The backbone's layers, in blocks. Layers without weights before the first block belong to it."""
    is_ours = backbone in ARCHITECTURES
    strides = (
        DECLARED_BLOCKS[resolve_name(ARCHITECTURES[backbone].builder)](model) if is_ours else _traced_strides(model)
    )
    every = backbone_layers(model)
    starts = [place for place, layer in enumerate(every) if layer.name in strides]
    if not starts:
        return [BackboneBlock(None, every)]
    spans = pairwise([0, *starts[1:], len(every)])
    return [BackboneBlock(strides[every[start].name], every[a:b]) for start, (a, b) in zip(starts, spans, strict=True)]


def _traced_strides(model: keras.Model) -> Strides:
    """A network from elsewhere declares nothing, so a block starts with the first weights on a smaller map."""
    every, strides, least = backbone_layers(model), Strides(), math.inf
    last_map = max((place for place, layer in enumerate(every) if is_map(output_of(layer))), default=-1)
    for place, layer in enumerate(every):
        x = output_of(layer)
        size = math.prod(x.shape[1:-1])
        if layer.weights and size < least and (size > 1 or place > last_map):  # not a gate inside a block
            # The largest stride that gives so many cells: 8 cells of 120 pixels come from one of 16, not 15.
            strides[layer.name] = (model.input.shape[1] - 1) // max(x.shape[1] - 1, 1) if size > 1 else None
            least = size
    return strides


def layers_from_stride(model: keras.Model, backbone: str, stride: int) -> list[str]:
    """The layers to fine-tune: those from the first block of that stride on, or else the last third of the blocks.

    BatchNorm is not among them: small batches would spoil its pretrained statistics, and fixed ones fold away.
    Nor are depthwise convolutions, which have few weights to adapt and slow gradients.
    """
    blocks = blocks_of(model, backbone)
    coarse = (number for number, block in enumerate(blocks) if (block.stride or 0) >= stride)
    later = (layer for block in blocks[next(coarse, 2 * len(blocks) // 3) :] for layer in block.layers)
    return [layer.name for layer in later if not isinstance(layer, layers.BatchNormalization | layers.DepthwiseConv2D)]


def split_at_head(model: keras.Model) -> tuple[keras.Model, keras.Model]:
    """Two models on the same variables: to the list of tensors that the head reads, and from there."""
    made_in_head = {id(tensor) for layer in head_layers(model) for tensor in tree.flatten(layer.output)}
    main_first = sorted(head_layers(model), key=lambda layer: layer.name != HEAD)
    read = {id(x): x for layer in main_first for x in tree.flatten(layer.input) if id(x) not in made_in_head}
    return keras.Model(model.input, list(read.values())), keras.Model(list(read.values()), model.output)
