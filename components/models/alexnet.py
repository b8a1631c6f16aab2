"""AlexNet (Krizhevsky et al., 2012), as one tower and without local response normalisation."""

from keras import KerasTensor, layers

from convpipe.components.models.blocks import Features, backbone, conv, dense, pool


@backbone({"conv1": 4, "conv2": 8, "conv3": 16, "dense6": None})
def alexnet(x: KerasTensor) -> Features:
    x = pool(conv(x, 96, 11, 4, "valid", name="conv1"), 3, 2, name="pool1")
    x = pool(conv(x, 256, 5, name="conv2"), 3, 2, name="pool2")
    for number, filters in enumerate((384, 384, 256), start=3):
        x = conv(x, filters, 3, name=f"conv{number}")
    x = pool(x, 3, 2, name="pool5")
    for number in (6, 7):
        x = layers.Dropout(0.5, name=f"drop{number}")(dense(x, 4096, f"dense{number}"))
    return Features({}, x)
