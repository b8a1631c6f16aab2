"""GoogLeNet (Szegedy et al., 2014), with BatchNorm."""

from keras import KerasTensor, layers

from convpipe.components.models.assembly import HEAD
from convpipe.components.models.blocks import Features, backbone, conv_unit, dense, global_pool, pool

# The widths of: 1x1; 1x1 then 3x3; 1x1 then 5x5; pooling then 1x1.
MODULES = {
    3: {"a": (64, 96, 128, 16, 32, 32), "b": (128, 128, 192, 32, 96, 64)},
    4: {
        "a": (192, 96, 208, 16, 48, 64),
        "b": (160, 112, 224, 24, 64, 64),
        "c": (128, 128, 256, 24, 64, 64),
        "d": (112, 144, 288, 32, 64, 64),
        "e": (256, 160, 320, 32, 128, 128),
    },
    5: {"a": (256, 160, 320, 32, 128, 128), "b": (384, 192, 384, 48, 128, 128)},
}
WITH_CLASSIFIER = ("4a", "4d")


def inception(x: KerasTensor, widths: tuple[int, ...], name: str) -> KerasTensor:
    one, before_three, three, before_five, five, pooled = widths
    branches = [
        conv_unit(x, one, 1, name=f"{name}.1x1"),
        conv_unit(conv_unit(x, before_three, 1, name=f"{name}.reduce3"), three, 3, name=f"{name}.3x3"),
        conv_unit(conv_unit(x, before_five, 1, name=f"{name}.reduce5"), five, 5, name=f"{name}.5x5"),
        conv_unit(pool(x, 3, 1, "same", name=f"{name}.pool"), pooled, 1, name=f"{name}.project"),
    ]
    return layers.Concatenate(name=f"{name}.concat")(branches)


def side_branch(x: KerasTensor, name: str) -> KerasTensor:
    x = pool(x, tuple(min(side, 5) for side in x.shape[1:-1]), 3, kind="average", name=f"{name}.pool")
    x = dense(conv_unit(x, 128, 1, name=name), 1024, f"{name}.dense")
    return layers.Dropout(0.7, name=f"{name}.drop")(x)


@backbone({"conv1.conv": 2, "conv2.conv": 4} | {f"inception{stage}a.reduce3.conv": 2**stage for stage in MODULES})
def googlenet(x: KerasTensor) -> Features:
    x = pool(conv_unit(x, 64, 7, 2, name="conv1"), 3, 2, "same", name="pool1")
    x = conv_unit(conv_unit(x, 64, 1, name="conv2"), 192, 3, name="conv3")
    maps, auxiliary = {4: x}, []
    for stage, modules in MODULES.items():
        x = pool(x, 3, 2, "same", name=f"pool{stage - 1}")
        for letter, widths in modules.items():
            x = inception(x, widths, f"inception{stage}{letter}")
            if f"{stage}{letter}" in WITH_CLASSIFIER:
                auxiliary.append(side_branch(x, f"{HEAD}.side{stage}{letter}"))
        maps[2**stage] = x
    return Features(maps, layers.Dropout(0.4, name="drop")(global_pool(x)), tuple(auxiliary))
