"""Inception-v3 (Szegedy et al., 2015). Layers bear timm's names."""

from functools import partial

import keras
from keras import KerasTensor, layers

from convpipe.components.models.blocks import Features, Size, Strides, backbone, conv_unit, global_pool, pool

unit = partial(conv_unit, epsilon=1e-3)
ROW, COLUMN = (1, 7), (7, 1)


def chain(x: KerasTensor, name: str, *steps: tuple[int, Size], halve: str | None = None) -> KerasTensor:
    """Convolutions of these widths and sizes. With `halve`, the last has a stride of 2 and that padding."""
    for number, (width, size) in enumerate(steps, start=1):
        stride, padding = (2, halve) if halve and number == len(steps) else (1, "same")
        x = unit(x, width, size, stride, padding, name=f"{name}_{number}" if len(steps) > 1 else name)
    return x


def join(x: KerasTensor, pooled: int, name: str, *branches: KerasTensor) -> KerasTensor:
    """With a 1x1 convolution of the local mean as the last branch. The weights expect that mean to count zeros."""
    mean = pool(layers.ZeroPadding2D(1, name=f"{name}.pad")(x), 3, 1, kind="average", name=f"{name}.mean")
    return layers.Concatenate(name=name)([*branches, unit(mean, pooled, 1, name=f"{name}.branch_pool")])


def reduce(x: KerasTensor, padding: str, name: str, *branches: KerasTensor) -> KerasTensor:
    return layers.Concatenate(name=name)([*branches, max_pool(x, padding, f"{name}.pool")])


def max_pool(x: KerasTensor, padding: str, name: str) -> KerasTensor:
    return pool(layers.ZeroPadding2D(1, name=f"{name}.pad")(x) if padding == "same" else x, 3, 2, name=name)


def square_module(x: KerasTensor, pooled: int, name: str) -> KerasTensor:
    five = chain(x, f"{name}.branch5x5", (48, 1), (64, 5))
    double = chain(x, f"{name}.branch3x3dbl", (64, 1), (96, 3), (96, 3))
    return join(x, pooled, name, chain(x, f"{name}.branch1x1", (64, 1)), five, double)


def factorised_module(x: KerasTensor, width: int, name: str) -> KerasTensor:
    seven = chain(x, f"{name}.branch7x7", (width, 1), (width, ROW), (192, COLUMN))
    double = chain(x, f"{name}.branch7x7dbl", (width, 1), (width, COLUMN), (width, ROW), (width, COLUMN), (192, ROW))
    return join(x, 192, name, chain(x, f"{name}.branch1x1", (192, 1)), seven, double)


def forked_module(x: KerasTensor, name: str) -> KerasTensor:
    def fork(y: KerasTensor, part: str) -> list[KerasTensor]:
        return [unit(y, 384, (1, 3), name=f"{name}.{part}a"), unit(y, 384, (3, 1), name=f"{name}.{part}b")]

    three = fork(unit(x, 384, 1, name=f"{name}.branch3x3_1"), "branch3x3_2")
    double = fork(chain(x, f"{name}.branch3x3dbl", (448, 1), (384, 3)), "branch3x3dbl_3")
    return join(x, 192, name, chain(x, f"{name}.branch1x1", (320, 1)), *three, *double)


def _blocks(model: keras.Model) -> Strides:
    strides: Strides = {"Conv2d_1a_3x3.conv": 2, "Conv2d_3b_1x1.conv": 4, "Mixed_5b.branch3x3dbl_1.conv": 8}
    if model.get_layer("Conv2d_2a_3x3.conv").padding == "valid":  # then these two shrink the map, and start blocks
        strides |= {"Conv2d_2a_3x3.conv": 2, "Conv2d_4a_3x3.conv": 4}
    return strides | {"Mixed_6a.branch3x3.conv": 16, "Mixed_7a.branch3x3_2.conv": 32}


@backbone(_blocks)
def inception_v3(x: KerasTensor, padding: str = "valid") -> Features:
    """With "same" `padding`, the same weights give maps at exact strides."""
    x = unit(unit(x, 32, 3, 2, padding, name="Conv2d_1a_3x3"), 32, 3, 1, padding, name="Conv2d_2a_3x3")
    x = max_pool(unit(x, 64, 3, name="Conv2d_2b_3x3"), padding, "Pool1")
    x = max_pool(unit(unit(x, 80, 1, name="Conv2d_3b_1x1"), 192, 3, 1, padding, name="Conv2d_4a_3x3"), padding, "Pool2")
    for letter, pooled in zip("bcd", (32, 64, 64), strict=True):
        x = square_module(x, pooled, f"Mixed_5{letter}")
    maps = {8: x}

    double = chain(x, "Mixed_6a.branch3x3dbl", (64, 1), (96, 3), (96, 3), halve=padding)
    x = reduce(x, padding, "Mixed_6a", chain(x, "Mixed_6a.branch3x3", (384, 3), halve=padding), double)
    for letter, width in zip("bcde", (128, 160, 160, 192), strict=True):
        x = factorised_module(x, width, f"Mixed_6{letter}")
    maps[16] = x

    seven = chain(x, "Mixed_7a.branch7x7x3", (192, 1), (192, ROW), (192, COLUMN), (192, 3), halve=padding)
    x = reduce(x, padding, "Mixed_7a", chain(x, "Mixed_7a.branch3x3", (192, 1), (320, 3), halve=padding), seven)
    maps[32] = x = forked_module(forked_module(x, "Mixed_7b"), "Mixed_7c")
    return Features(maps if padding == "same" else {}, global_pool(x))
