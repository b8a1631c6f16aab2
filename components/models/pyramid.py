"""A feature pyramid (Lin et al., 2017): coarse maps lend their meaning to fine ones."""

from keras import KerasTensor, layers

from components.models.assembly import HEAD
from components.models.blocks import conv_unit


def conv_block(x: KerasTensor, width: int, size: int, name: str, stride: int = 1) -> KerasTensor:
    return conv_unit(x, width, size, stride, name=f"{HEAD}.{name}")


def pyramid(maps: dict[int, KerasTensor], strides: tuple[int, ...], width: int) -> list[KerasTensor]:
    """A map of `width` channels for each stride, finest first. Strides that the backbone lacks are added."""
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
