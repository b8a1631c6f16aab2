"""DINOv2 (Oquab et al., 2023): a vision transformer on patches of 14 px, at any input size."""

import math
import re
from collections.abc import Mapping

import keras
import numpy as np
from keras import KerasTensor, layers, ops

from convpipe.components.models.attention import attention
from convpipe.components.models.blocks import Features, Strides, backbone, conv

PATCH = 14
HEAD_WIDTH = 64
EPSILON = 1e-6


def block(x: KerasTensor, name: str) -> KerasTensor:
    """LayerScale has no layer: it is folded into the dense layer before it."""
    width = x.shape[-1]
    y = layers.LayerNormalization(epsilon=EPSILON, name=f"{name}.norm1")(x)
    y = attention(y, y, y, width // HEAD_WIDTH, f"{name}.attention")
    x = layers.Add(name=f"{name}.add1")([x, y])
    y = layers.LayerNormalization(epsilon=EPSILON, name=f"{name}.norm2")(x)
    y = layers.Dense(width, name=f"{name}.fc2")(layers.Dense(4 * width, "gelu", name=f"{name}.fc1")(y))
    return layers.Add(name=f"{name}.add2")([x, y])


def blocks_of_transformer(model: keras.Model) -> Strides:
    names = (layer.name for layer in model.layers)
    return {name: PATCH for name in names if name == "patches" or name.endswith(".norm1")}


@backbone(blocks_of_transformer)
def dinov2(x: KerasTensor, width: int = 384, depth: int = 12, stride: int = PATCH) -> Features:
    """With a `stride` of 16, the input is shrunk by 14 / 16, so that a head gets maps at the usual strides."""
    rows, columns = (side // stride for side in x.shape[1:3])
    if stride != PATCH:
        x = layers.Resizing(rows * PATCH, columns * PATCH, name="shrink")(x)
    patches = conv(x, width, PATCH, PATCH, "valid", name="patches", activation=None)
    x = layers.ZeroPadding1D((1, 0), name="tokens.pad")(layers.Reshape((-1, width), name="tokens")(patches))
    # No stock layer adds a learnt table, so a dense layer makes it from a 1. Its first row holds the class token.
    table = layers.Dense(x.shape[1] * width, use_bias=False, name="positions")(ops.ones_like(x[:, 0, :1]))
    x = layers.Add(name="positions.add")([x, ops.reshape(table, (-1, *x.shape[1:]))])
    for number in range(depth):
        x = block(x, f"layer.{number}")
    x = layers.LayerNormalization(epsilon=EPSILON, name="layernorm")(x)

    grid = layers.Reshape((rows, columns, width), name="grid")(x[:, 1:])
    vector = layers.Concatenate(name="vector")([x[:, 0], layers.GlobalAveragePooling2D(name="grid.mean")(grid)])
    if stride == PATCH:
        return Features({}, vector)
    finer = {stride // factor: layers.UpSampling2D(factor, name=f"grid.up{factor}")(grid) for factor in (4, 2)}
    return Features(finer | {stride: grid, 2 * stride: layers.AveragePooling2D(2, name="grid.down")(grid)}, vector)


def in_our_names(tensors: Mapping[str, np.ndarray], rows: int, columns: int) -> dict[str, np.ndarray]:
    """transformers' tensors as our layers take them, for a grid of so many patches."""
    ours = {}
    for name, tensor in tensors.items():
        name = re.sub(r"^encoder\.|(?<=attention\.)attention\.|mlp\.|(?<=output\.)dense\.", "", name)
        ours[name.replace("embeddings.patch_embeddings.projection", "patches")] = tensor
    for name in [name for name in ours if re.search(r"\.(output|fc2)\.", name)]:
        scale = ours[".".join([*name.split(".")[:2], "layer_scale2" if "fc2" in name else "layer_scale1", "lambda1"])]
        ours[name] = (ours[name].T * scale).T

    positions = ours["embeddings.position_embeddings"][0]
    side = math.isqrt(len(positions))
    grid = positions[1:].reshape(side, side, -1)
    grid = np.einsum("ij,jkd,lk->ild", _bicubic(side, rows), grid, _bicubic(side, columns), optimize=True)
    ours["positions.weight"] = np.concatenate([positions[0] + ours["embeddings.cls_token"].ravel(), grid.ravel()])[
        :, None
    ]
    return ours


def _bicubic(old: int, new: int) -> np.ndarray:
    """[new, old]: resizing as PyTorch does it, with Keys's kernel at a = -0.75 and no antialiasing."""
    places, matrix = (np.arange(new) + 0.5) * old / new - 0.5, np.zeros((new, old), np.float32)
    for tap in np.floor(places) + np.arange(-1, 3)[:, None]:
        t = np.abs(places - tap)
        weights = np.where(t <= 1, (1.25 * t - 2.25) * t**2 + 1, -0.75 * (((t - 5) * t + 8) * t - 4))
        np.add.at(matrix, (np.arange(new), tap.clip(0, old - 1).astype(int)), weights)
    return matrix
