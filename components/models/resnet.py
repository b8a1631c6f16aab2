"""ResNets (He et al., 2015) for ImageNet and for small inputs, also without skips. Layers bear timm's names."""

from collections.abc import Callable, Sequence

import keras
from keras import KerasTensor, layers

from convpipe.components.models.blocks import (
    Features,
    Strides,
    activate,
    backbone,
    conv_norm,
    global_pool,
    pool,
    spatial,
)

Block = Callable[[KerasTensor, int, int, bool, str], KerasTensor]
DEPTHS = {18: (2, 2, 2, 2), 34: (3, 4, 6, 3), 50: (3, 4, 6, 3), 101: (3, 4, 23, 3), 152: (3, 8, 36, 3)}


def _blocks(model: keras.Model) -> Strides:
    strided = "conv1" if model.get_layer("layer2.0.conv1").strides[0] > 1 else "conv2"  # the second, in a bottleneck
    return {"conv1": 2, "layer1.0.conv1": 4, **{f"layer{level}.0.{strided}": 2 << level for level in (2, 3, 4)}}


@backbone(_blocks)
def resnet(x: KerasTensor, depth: int, skips: bool) -> Features:
    x = activate(conv_norm(x, 64, 7, 2, conv="conv1", norm="bn1"), "relu", "stem")
    x = pool(spatial("ZeroPadding", x)(1, name="stem.pad")(x), 3, 2, name="stem.pool")
    return _stacks(x, basic_block if depth < 50 else bottleneck_block, DEPTHS[depth], skips, width=64, stride=4)


@backbone({"conv1": 1, "layer2.0.conv1": 2, "layer3.0.conv1": 4})
def small_resnet(x: KerasTensor, depth: int, skips: bool) -> Features:
    stride = 2 if x.ndim == 5 else 1  # at full size, a volume would cost eight times as much
    x = activate(conv_norm(x, 16, _window(x), stride, conv="conv1", norm="bn1"), "relu", "stem")
    return _stacks(x, basic_block, [(depth - 2) // 6] * 3, skips, width=16, stride=stride)


@backbone({"conv1": 2, "conv2": 4, "layer2.0.conv1": 8, "layer3.0.conv1": 16, "layer4.0.conv1": 32})
def slim_resnet(x: KerasTensor) -> Features:
    """For training from random weights on a CPU, where narrow dense convolutions learn the most in a minute."""
    x = activate(conv_norm(x, 16, 3, 2, conv="conv1", norm="bn1"), "relu", "stem.1")
    x = activate(conv_norm(x, 32, 3, 2, conv="conv2", norm="bn2"), "relu", "stem.2")
    return _stacks(x, basic_block, (1, 1, 1, 1), skips=True, width=32, stride=4)


def basic_block(x: KerasTensor, width: int, stride: int, skips: bool, name: str) -> KerasTensor:
    y = conv_norm(x, width, _window(x), stride, conv=f"{name}.conv1", norm=f"{name}.bn1")
    y = conv_norm(activate(y, "relu", f"{name}.1"), width, _window(x), conv=f"{name}.conv2", norm=f"{name}.bn2")
    return activate(_add_shortcut(x, y, stride, name) if skips else y, "relu", name)


def bottleneck_block(x: KerasTensor, width: int, stride: int, skips: bool, name: str) -> KerasTensor:
    y = activate(conv_norm(x, width, 1, conv=f"{name}.conv1", norm=f"{name}.bn1"), "relu", f"{name}.1")
    y = conv_norm(y, width, _window(x), stride, conv=f"{name}.conv2", norm=f"{name}.bn2")
    # A zero scale starts the block as the identity, which deep nets need to train from random weights.
    gamma = "zeros" if skips else "ones"
    y = conv_norm(activate(y, "relu", f"{name}.2"), 4 * width, 1, conv=f"{name}.conv3", norm=f"{name}.bn3", gamma=gamma)
    return activate(_add_shortcut(x, y, stride, name) if skips else y, "relu", name)


def _window(x: KerasTensor) -> int:
    """Along a signal, nine steps take the place of 3x3 pixels."""
    return 9 if x.ndim == 3 else 3


def _add_shortcut(x: KerasTensor, y: KerasTensor, stride: int, name: str) -> KerasTensor:
    if stride > 1 or x.shape[-1] != y.shape[-1]:
        x = conv_norm(x, y.shape[-1], 1, stride, conv=f"{name}.downsample.0", norm=f"{name}.downsample.1")
    return layers.Add(name=f"{name}.add")([x, y])


def _stacks(x: KerasTensor, block: Block, depths: Sequence[int], skips: bool, width: int, stride: int) -> Features:
    """One stack of blocks for each of `depths`; each after the first halves the size and doubles the width."""
    maps = {}
    for level, depth in enumerate(depths):
        for index in range(depth):
            x = block(x, width << level, 2 if level and not index else 1, skips, f"layer{level + 1}.{index}")
        maps[stride << level] = x
    return Features(maps, global_pool(x))
