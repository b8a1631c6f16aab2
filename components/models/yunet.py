"""YuNet (Wu, Peng and Yu, 2023): a face detector with five points, for images of any size."""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from keras import KerasTensor, layers
from safetensors.numpy import load_file

from convpipe.components.models.pinned import YUNET, YUNET_TENSORS
from convpipe.components.models.pretrained import assign_tensors
from convpipe.components.models.weight_files import fetch

STRIDES = (8, 16, 32)
OUTPUTS = {"bbox": 4, "kps": 10, "cls": 1, "obj": 1}
FIRST_FOLDED = 420  # the ONNX file numbers the convolutions that had a BatchNorm, in steps of three


def _unit(x: KerasTensor, width: int, name: str, activation: str | None = "relu") -> KerasTensor:
    x = layers.Conv2D(width, 1, name=f"{name}.conv1")(x)
    return layers.DepthwiseConv2D(3, padding="same", activation=activation, name=f"{name}.conv2")(x)


def _network() -> keras.Model:
    """From RGB in 0..255, with sides that are multiples of 32, to a map of 16 channels for each stride."""
    raw = keras.Input((None, None, 3))
    x = layers.Conv2D(16, 3, 2, activation="relu", name="stem")(layers.ZeroPadding2D(name="stem.pad")(raw))
    x, maps = _unit(x, 16, "backbone.model0.conv2"), []
    for number, widths in enumerate([(16, 32), (32, 64), (64, 64), (64, 64), (64, 64)], start=1):
        x = x if number == 2 else layers.MaxPooling2D(name=f"pool{number}")(x)
        for place, width in enumerate(widths, start=1):
            x = _unit(x, width, f"backbone.model{number}.conv{place}")
        maps.append(x)
    outputs: list[KerasTensor] = []
    for level in (2, 1, 0):
        x = maps[-1] if level == 2 else maps[level + 2] + layers.UpSampling2D(name=f"up{level}")(x)
        x = _unit(x, 64, f"neck.lateral_convs.{level}")
        parts = [_unit(x, width, f"bbox_head.multi_level_{name}.{level}", None) for name, width in OUTPUTS.items()]
        outputs.insert(0, layers.Concatenate(name=f"stride{STRIDES[level]}")(parts))
    return keras.Model(raw, outputs, name="yunet")


def weights_path(offline: bool = False) -> Path:
    return fetch(YUNET, [YUNET_TENSORS], offline)


@cache
def yunet(path: Path) -> keras.Model:
    model, tensors = _network(), _read(path)
    folded = [layer for layer in model.layers if layer.weights and layer.activation is keras.activations.relu]
    for place, layer in enumerate(folded):
        number = FIRST_FOLDED + 3 * place
        tensors |= {f"{layer.name}.weight": tensors[str(number)], f"{layer.name}.bias": tensors[str(number + 1)]}
    tensors["stem.weight"] = tensors["stem.weight"][:, ::-1]  # it was trained on BGR
    assign_tensors({layer.name: layer for layer in model.layers}, tensors, path, "YuNet")
    return model


def _read(path: Path) -> dict[str, np.ndarray]:
    if path.stat().st_size == YUNET_TENSORS.size:
        return load_file(path)
    import onnx

    return {
        one.name: onnx.numpy_helper.to_array(one) for one in onnx.load_from_string(path.read_bytes()).graph.initializer
    }


def locate(network: Callable[..., Any], images: tf.Tensor, count: int) -> tf.Tensor:
    """The best `count` candidates in a batch of one image, as rows of a box, five points and a score."""
    margins = STRIDES[-1] - 1 - (tf.shape(images)[1:3] - 1) % STRIDES[-1]
    padded = tf.pad(images, [[0, 0], [0, margins[0]], [0, margins[1]], [0, 0]])
    maps = network(tf.ensure_shape(padded, [1, None, None, 3]))
    rows = [tf.zeros((count, 15))]  # a small image has fewer cells
    for stride, x in zip(STRIDES, (one[0] for one in maps), strict=True):
        down, across = (tf.cast(tf.range(tf.shape(x)[axis]), tf.float32) for axis in (0, 1))
        cells = across[None, :, None] * [1.0, 0.0] + down[:, None, None] * [0.0, 1.0]
        centres, halves = cells + x[..., :2], tf.exp(x[..., 2:4]) / 2
        places = tf.concat([centres - halves, centres + halves, tf.tile(cells, [1, 1, 5]) + x[..., 4:14]], axis=-1)
        scores = tf.sqrt(tf.sigmoid(x[..., 14:15]) * tf.sigmoid(x[..., 15:]))
        rows.append(tf.reshape(tf.concat([places * stride, scores], axis=-1), [-1, 15]))
    candidates = tf.concat(rows, axis=0)
    return tf.gather(candidates, tf.math.top_k(candidates[:, -1], count).indices)
