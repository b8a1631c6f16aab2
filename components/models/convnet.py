"""A short, wide net for thumbnails. It pools early, so that a CPU spends its time on wide convolutions."""

from keras import KerasTensor, layers

from convpipe.components.models.blocks import Features, activate, backbone, batch_norm, conv_unit, pool


@backbone({"stage1.0.conv": 1, "stage2.0.conv": 2, "stage3.0.conv": 4, "dense": None})
def convnet(x: KerasTensor) -> Features:
    maps = {}
    for level, widths in enumerate(((32,), (64, 64), (128,))):
        for index, width in enumerate(widths):
            x = conv_unit(x, width, 3, name=f"stage{level + 1}.{index}")
        maps[2 << level] = x = pool(x, padding="same", name=f"stage{level + 1}.pool")
    x = layers.Dense(256, use_bias=False, name="dense")(layers.Flatten(name="flatten")(x))
    return Features(maps, activate(batch_norm(x, "dense.bn"), "relu", "dense"))
