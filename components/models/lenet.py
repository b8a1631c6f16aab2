"""LeNet-5 (LeCun et al., 1998), as it is usually taught: every map feeds every filter, and pooling has no weights."""

from keras import KerasTensor

from convpipe.components.models.blocks import Features, backbone, conv, dense, pool


@backbone({"conv1": 1, "conv2": 2, "dense1": None})
def lenet5(x: KerasTensor, activation: str = "relu", pooling: str = "max") -> Features:
    for number, filters in enumerate((6, 16), start=1):
        options = {"activation": activation, "kernel_initializer": "glorot_uniform"}
        x = conv(x, filters, 5, 1, "valid", name=f"conv{number}", **options)
        x = pool(x, kind=pooling, name=f"pool{number}")
    # Unpadded convolutions do not keep a grid over the image, so there are no maps for a detector.
    return Features({}, dense(dense(x, 120, "dense1", activation), 84, "dense2", activation))
