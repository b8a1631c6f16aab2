"""A model: `model: {name: "tiny_model:build"}`."""

import keras
from keras import layers


def build(input_shape: tuple[int, ...]) -> keras.Model:
    """Without a head, since each task adds its own."""
    x = inputs = keras.Input(input_shape)
    for width in (16, 32):
        x = layers.Conv2D(width, 3, strides=2, padding="same", activation="relu")(x)
    return keras.Model(inputs, layers.GlobalAveragePooling2D()(x))
