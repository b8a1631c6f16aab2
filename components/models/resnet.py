"""ResNets (He et al., 2015), for ImageNet and for small images. Layers bear timm's names."""

from collections.abc import Callable, Sequence
from functools import partial

from keras import KerasTensor, layers

from components.models.blocks import Features, activate, conv_norm

Block = Callable[[KerasTensor, int, int, str], KerasTensor]


def basic_block(x: KerasTensor, width: int, stride: int, name: str) -> KerasTensor:
    y = activate(conv_norm(x, width, 3, stride, conv=f"{name}.conv1", norm=f"{name}.bn1"), "relu", f"{name}.1")
    y = conv_norm(y, width, 3, conv=f"{name}.conv2", norm=f"{name}.bn2")
    return _add_shortcut(x, y, stride, name)


def bottleneck_block(x: KerasTensor, width: int, stride: int, name: str) -> KerasTensor:
    y = activate(conv_norm(x, width, 1, conv=f"{name}.conv1", norm=f"{name}.bn1"), "relu", f"{name}.1")
    y = activate(conv_norm(y, width, 3, stride, conv=f"{name}.conv2", norm=f"{name}.bn2"), "relu", f"{name}.2")
    # A zero scale starts the block as the identity, which deep nets need to train from random weights.
    y = conv_norm(y, 4 * width, 1, conv=f"{name}.conv3", norm=f"{name}.bn3", gamma="zeros")
    return _add_shortcut(x, y, stride, name)


def _add_shortcut(x: KerasTensor, y: KerasTensor, stride: int, name: str) -> KerasTensor:
    if stride > 1 or x.shape[-1] != y.shape[-1]:
        x = conv_norm(x, y.shape[-1], 1, stride, conv=f"{name}.downsample.0", norm=f"{name}.downsample.1")
    return activate(layers.Add(name=f"{name}.add")([x, y]), "relu", name)


def _stacks(x: KerasTensor, block: Block, depths: Sequence[int], width: int, stride: int) -> Features:
    """One stack of blocks for each of `depths`; each after the first halves the size and doubles the width."""
    maps = {}
    for level, depth in enumerate(depths):
        for index in range(depth):
            x = block(x, width << level, 2 if level and not index else 1, f"layer{level + 1}.{index}")
        maps[stride << level] = x
    return Features(maps, layers.GlobalAveragePooling2D(name="pool")(x))


def _resnet(x: KerasTensor, block: Block, depths: Sequence[int]) -> Features:
    x = activate(conv_norm(x, 64, 7, 2, conv="conv1", norm="bn1"), "relu", "stem")
    x = layers.MaxPooling2D(3, 2, name="stem.pool")(layers.ZeroPadding2D(1, name="stem.pad")(x))
    return _stacks(x, block, depths, width=64, stride=4)


def _small_resnet(x: KerasTensor, depth: int) -> Features:
    x = activate(conv_norm(x, 16, 3, conv="conv1", norm="bn1"), "relu", "stem")
    return _stacks(x, basic_block, [(depth - 2) // 6] * 3, width=16, stride=1)


resnet18 = partial(_resnet, block=basic_block, depths=(2, 2, 2, 2))
resnet34 = partial(_resnet, block=basic_block, depths=(3, 4, 6, 3))
resnet50 = partial(_resnet, block=bottleneck_block, depths=(3, 4, 6, 3))
resnet101 = partial(_resnet, block=bottleneck_block, depths=(3, 4, 23, 3))
resnet152 = partial(_resnet, block=bottleneck_block, depths=(3, 8, 36, 3))

resnet8 = partial(_small_resnet, depth=8)
resnet20 = partial(_small_resnet, depth=20)
resnet32 = partial(_small_resnet, depth=32)
resnet56 = partial(_small_resnet, depth=56)
resnet110 = partial(_small_resnet, depth=110)
