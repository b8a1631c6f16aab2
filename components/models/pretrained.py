"""Reading PyTorch's safetensors into Keras layers of the same names."""

from collections.abc import Mapping
from pathlib import Path
from pkgutil import resolve_name

import keras
import numpy as np
from safetensors import SafetensorError

from convpipe.components.errors import InputError
from convpipe.components.models import Pretrained, architecture_named
from convpipe.components.models.dinov2 import in_our_names
from convpipe.components.models.vgg import WINDOW
from convpipe.components.models.weight_files import fetch

TORCH_NAMES = {
    "kernel": "weight",
    "bias": "bias",
    "gamma": "weight",
    "beta": "bias",
    "moving_mean": "running_mean",
    "moving_variance": "running_var",
}


def load_weights(layers: Mapping[str, keras.Layer], architecture: str, weights: str) -> None:
    """Fill every layer from `weights`: "imagenet", or the path of a safetensors file with its makers' names."""
    parts = architecture_named(architecture).parts or (architecture,)
    source, tensors = architecture_named(architecture).pretrained, dict[str, np.ndarray]()
    for path in map(download, parts) if weights == "imagenet" else [Path(weights)]:
        try:
            tensors |= resolve_name(source.reader if source and weights == "imagenet" else Pretrained.reader)(path)
        except SafetensorError as error:
            raise InputError(f"{path}: not a safetensors file ({error}). Download it again.") from error
    if "patches" in layers and "embeddings.cls_token" in tensors:
        tensors = in_our_names(tensors, *layers["patches"].output.shape[1:3])
    assign_tensors(layers, tensors, path, architecture)


def assign_tensors(
    layers: Mapping[str, keras.Layer], tensors: Mapping[str, np.ndarray], path: Path, network: str
) -> None:
    for own, layer in layers.items():
        for variable in layer.weights:
            name = f"{own}.{TORCH_NAMES.get(variable.name)}"
            value = _to_keras_layout(tensors[name], layer) if name in tensors else None
            if value is None or value.shape != tuple(variable.shape):
                raise InputError(
                    f"{path}: no tensor '{name}' that fits {network}. Name the network that they were made for."
                )
            variable.assign(value)


def _to_keras_layout(tensor: np.ndarray, layer: keras.Layer) -> np.ndarray:
    if tensor.ndim == 1:
        return tensor
    if isinstance(layer, keras.layers.Dense):
        return tensor.reshape(len(tensor), -1).T
    if tensor.ndim != 4 or layer.kernel.ndim != 4:
        return tensor
    if layer.name == "pre_logits.fc1":  # VGG's map is smaller than 7x7: as if it had been enlarged, as timm does
        down, across = (_enlargement(side, WINDOW) for side in layer.kernel_size)
        tensor = tensor if layer.kernel_size == (WINDOW, WINDOW) else down.T @ tensor @ across
    return tensor.transpose((2, 3, 0, 1) if isinstance(layer, keras.layers.DepthwiseConv2D) else (2, 3, 1, 0))


def _enlargement(small: int, large: int) -> np.ndarray:
    """[large, small]: adaptive average pooling as a matrix."""
    rows, columns = np.indices((large, small))
    used = (columns >= rows * small // large) & (columns < -(-(rows + 1) * small // large))
    return np.asarray(used / used.sum(axis=1, keepdims=True), np.float32)


def download(architecture: str) -> Path:
    source = architecture_named(architecture).pretrained
    if source is None:
        raise InputError(f"{architecture} has no ImageNet weights. Set model.weights=none, or choose another model.")
    return fetch(source.file, remedy="; or set model.weights=none to start from random weights")
