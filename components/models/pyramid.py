"""A feature pyramid (Lin et al., 2017): coarse maps lend their meaning to fine ones."""

import numpy as np
from keras import KerasTensor, initializers, layers
from numpy.typing import ArrayLike

from convpipe.components.errors import InputError
from convpipe.components.models.assembly import HEAD
from convpipe.components.models.blocks import conv_unit


def conv_block(x: KerasTensor, width: int, size: int, name: str, stride: int = 1) -> KerasTensor:
    return conv_unit(x, width, size, stride, name=f"{HEAD}.{name}")


def pyramid(maps: dict[int, KerasTensor], strides: tuple[int, ...], width: int) -> list[KerasTensor]:
    """A map of `width` channels for each stride, finest first. Strides that the backbone lacks are added."""
    if any(stride not in maps for stride in strides if stride <= max(maps, default=strides[0])):
        raise InputError(
            "model.backbone: it has no feature maps at exact strides, as unpadded layers leave none. "
            "Choose another, such as a ResNet or mobilenetv3."
        )
    maps = dict(maps)
    while max(maps) < strides[-1]:
        maps[2 * max(maps)] = conv_block(maps[max(maps)], width, 3, f"down{2 * max(maps)}", stride=2)
    levels: list[KerasTensor] = []
    for stride in reversed(strides):
        x = conv_block(maps[stride], width, 1, f"lateral{stride}")
        if levels:
            x = layers.Add(name=f"{HEAD}.merge{stride}")([x, layers.UpSampling2D(name=f"{HEAD}.up{stride}")(levels[0])])
        levels.insert(0, conv_block(x, width, 3, f"smooth{stride}"))
    return levels


def predictor(x: KerasTensor, biases: ArrayLike, name: str) -> KerasTensor:
    """One more block, and then a channel for each of `biases`, which starts at about that value."""
    last = layers.Conv2D(
        np.size(biases), 1, kernel_initializer=initializers.RandomNormal(0, 0.01), name=f"{HEAD}.out{name}"
    )
    y = last(conv_block(x, x.shape[-1], 3, f"tower{name}"))
    last.bias.assign(biases)
    return y


def bottom_up(levels: list[KerasTensor]) -> list[KerasTensor]:
    """A path back up the pyramid (Liu et al., 2018): fine maps lend their edges to coarse ones."""
    merged = levels[:1]
    for number, x in enumerate(levels[1:], start=1):
        below = conv_block(merged[-1], x.shape[-1], 3, f"rise{number}", stride=2)
        merged.append(layers.Add(name=f"{HEAD}.join{number}")([x, below]))
    return merged
