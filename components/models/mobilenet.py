"""MobileNetV3-Large (Howard et al., 2019). Layers bear timm's names."""

from typing import NamedTuple

from keras import KerasTensor, layers

from convpipe.components.models.blocks import Features, activate, backbone, conv_norm


class Block(NamedTuple):
    size: int
    expanded: int
    squeezed: int  # 0: no squeeze-and-excite
    filters: int


# Each stack: the stride of its first block, its activation and its blocks.
STACKS = (
    (2, "relu", (Block(3, 64, 0, 24), Block(3, 72, 0, 24))),
    (2, "relu", (Block(5, 72, 24, 40), Block(5, 120, 32, 40), Block(5, 120, 32, 40))),
    (2, "hard_silu", (Block(3, 240, 0, 80), Block(3, 200, 0, 80), Block(3, 184, 0, 80), Block(3, 184, 0, 80))),
    (1, "hard_silu", (Block(3, 480, 120, 112), Block(3, 672, 168, 112))),
    (2, "hard_silu", (Block(5, 672, 168, 160), Block(5, 960, 240, 160), Block(5, 960, 240, 160))),
)


def squeeze_and_excite(x: KerasTensor, squeezed: int, name: str) -> KerasTensor:
    gate = layers.GlobalAveragePooling2D(keepdims=True, name=f"{name}.pool")(x)
    gate = layers.Conv2D(squeezed, 1, activation="relu", name=f"{name}.conv_reduce")(gate)
    gate = layers.Conv2D(x.shape[-1], 1, activation="hard_sigmoid", name=f"{name}.conv_expand")(gate)
    return layers.Multiply(name=f"{name}.scale")([x, gate])


def inverted_residual(x: KerasTensor, block: Block, stride: int, activation: str, name: str) -> KerasTensor:
    y = conv_norm(x, block.expanded, 1, conv=f"{name}.conv_pw", norm=f"{name}.bn1")
    y = activate(y, activation, f"{name}.1")
    y = conv_norm(y, None, block.size, stride, conv=f"{name}.conv_dw", norm=f"{name}.bn2")
    y = activate(y, activation, f"{name}.2")
    if block.squeezed:
        y = squeeze_and_excite(y, block.squeezed, f"{name}.se")
    y = conv_norm(y, block.filters, 1, conv=f"{name}.conv_pwl", norm=f"{name}.bn3")
    return layers.Add(name=f"{name}.add")([x, y]) if stride == 1 and x.shape[-1] == block.filters else y


@backbone(
    {
        "conv_stem": 2,
        "blocks.1.0.conv_dw": 4,
        "blocks.2.0.conv_dw": 8,
        "blocks.3.0.conv_dw": 16,
        "blocks.5.0.conv_dw": 32,
        "conv_head": None,
    }
)
def mobilenetv3(x: KerasTensor) -> Features:
    x = activate(conv_norm(x, 16, 3, 2, conv="conv_stem", norm="bn1"), "hard_silu", "stem")
    y = activate(conv_norm(x, None, 3, conv="blocks.0.0.conv_dw", norm="blocks.0.0.bn1"), "relu", "blocks.0.0")
    x = layers.Add(name="blocks.0.0.add")([x, conv_norm(y, 16, 1, conv="blocks.0.0.conv_pw", norm="blocks.0.0.bn2")])

    maps, total_stride = {}, 2
    for number, (stride, activation, blocks) in enumerate(STACKS, start=1):
        for index, block in enumerate(blocks):
            x = inverted_residual(x, block, 1 if index else stride, activation, f"blocks.{number}.{index}")
        total_stride *= stride
        maps[total_stride] = x

    x = activate(conv_norm(x, 960, 1, conv="blocks.6.0.conv", norm="blocks.6.0.bn1"), "hard_silu", "blocks.6.0")
    x = layers.GlobalAveragePooling2D(name="pool")(x)
    return Features(maps, layers.Dense(1280, activation="hard_silu", name="conv_head")(x))
