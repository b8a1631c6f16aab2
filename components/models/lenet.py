"""LeNet-5 (LeCun et al., 1998), with ReLU and max pooling."""

from keras import KerasTensor, layers

from components.models.blocks import Features


def lenet5(x: KerasTensor) -> Features:
    for number, filters in enumerate((6, 16), start=1):
        x = layers.Conv2D(filters, 5, activation="relu", name=f"conv{number}")(x)
        x = layers.MaxPooling2D(name=f"pool{number}")(x)
    x = layers.Flatten(name="flatten")(x)
    x = layers.Dense(120, activation="relu", name="dense1")(x)
    # Unpadded convolutions do not keep a grid over the image, so there are no maps for a detector.
    return Features({}, layers.Dense(84, activation="relu", name="dense2")(x))
