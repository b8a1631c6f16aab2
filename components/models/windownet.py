"""A classifier for a small window. Nothing in it is padded, so it gives the same on a window within a larger image."""

from keras import KerasTensor

from convpipe.components.models.blocks import Features, backbone, conv_unit, dense, pool

WINDOW, STRIDE = 28, 4
LAST_MAP, DENSE = "pool2", ("dense1", "dense2")


@backbone({"conv1.conv": 1, "conv2.conv": 2, "conv3.conv": 2, "dense1": None})
def windownet(x: KerasTensor) -> Features:
    x = pool(conv_unit(x, 24, 5, padding="valid", name="conv1"), name="pool1")
    for name in ("conv2", "conv3"):
        x = conv_unit(x, 48, 3, padding="valid", name=name)
    x = pool(x, name=LAST_MAP)
    for name in DENSE:
        x = dense(x, 128, name)
    return Features({}, x)
