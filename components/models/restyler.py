"""A net that keeps the size of an image: down, residual blocks, and up again (after Johnson et al., 2016)."""

from keras import KerasTensor, layers, ops

from convpipe.components.models.blocks import Features, activate, backbone, conv_norm, global_pool

BLOCKS = 4


@backbone({"down0.conv": 1, "down1.conv": 2, "down2.conv": 4})
def restyler(x: KerasTensor) -> Features:
    for number, (width, stride) in enumerate(((16, 1), (32, 2), (64, 2))):
        x = activate(_unit(x, width, f"down{number}", stride), "relu", f"down{number}")
    for name in (f"block{number}" for number in range(BLOCKS)):
        y = activate(_unit(x, 64, f"{name}.1"), "relu", f"{name}.1")
        x = layers.Add(name=f"{name}.add")([x, _unit(y, 64, f"{name}.2")])
    for number, width in enumerate((32, 16)):  # a transposed convolution would leave a checkerboard
        x = activate(_unit(layers.UpSampling2D(name=f"up{number}")(x), width, f"up{number}"), "relu", f"up{number}")
    return Features({1: x}, global_pool(x))


def mirrored(x: KerasTensor) -> KerasTensor:
    """A margin of one. With zeros there, the net would draw its patterns from the borders."""
    return ops.pad(x, [[0, 0], [1, 1], [1, 1], [0, 0]], "symmetric")


def _unit(x: KerasTensor, width: int, name: str, stride: int = 1) -> KerasTensor:
    return conv_norm(mirrored(x), width, 3, stride, "valid", conv=f"{name}.conv", norm=f"{name}.bn")
