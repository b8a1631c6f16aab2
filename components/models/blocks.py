"""What the families share. They use stock Keras layers only, so a `.keras` file loads without convpipe.

Each block takes its number of dimensions from its input, so the same builder serves signals, images and volumes.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

import keras
from keras import KerasTensor, initializers, layers

from convpipe.components.errors import InputError

Size = int | tuple[int, ...]


@dataclass(frozen=True)
class Features:
    """What a backbone gives a head: feature maps by stride, and one vector an input."""

    maps: dict[int, KerasTensor]
    vector: KerasTensor
    auxiliary: tuple[KerasTensor, ...] = ()  # vectors from earlier layers, for classifiers that help in training


def features_of(tensors: list[KerasTensor]) -> Features:
    """Find the feature maps of any network, given its input and its layers' outputs in order."""
    first, last, maps = tensors[0], tensors[-1], {}
    for x in tensors:
        stride = first.shape[1] // x.shape[1] if x.ndim == first.ndim and x.shape[1] else 0
        if stride.bit_count() == 1 and [side * stride for side in x.shape[1:-1]] == list(first.shape[1:-1]):
            maps[stride] = x
    return Features(maps if len(maps) > 1 else {}, last if last.ndim == 2 else global_pool(last))


def spatial(kind: str, x: KerasTensor) -> Any:
    """The class of that layer for the input's dimensions, such as Conv3D."""
    return getattr(layers, f"{kind}{x.ndim - 2}D")


def conv(
    x: KerasTensor, filters: int, size: Size, stride: int = 1, padding: str = "same", *, name: str, **options: Any
) -> KerasTensor:
    _check_room(x, size, padding, name)
    options = {"activation": "relu", "kernel_initializer": initializers.HeUniform()} | options
    return spatial("Conv", x)(filters, size, stride, padding, name=name, **options)(x)


def conv_norm(
    x: KerasTensor,
    filters: int | None,
    size: Size,
    stride: int = 1,
    padding: str = "same",
    *,
    conv: str,
    norm: str,
    gamma: str = "ones",
    epsilon: float = 1e-5,
) -> KerasTensor:
    """Convolution and BatchNorm, named `conv` and `norm`. With no `filters` the convolution is depthwise."""
    if padding == "same" and stride > 1 and isinstance(size, int) and size > 1:
        # Keras's "same" pads a strided convolution on one side; the pretrained weights expect both.
        x, padding = spatial("ZeroPadding", x)(size // 2, name=f"{conv}.pad")(x), "valid"
    _check_room(x, size, padding, conv)
    shared = {"strides": stride, "padding": padding, "use_bias": False, "name": conv}
    if filters is None:
        x = layers.DepthwiseConv2D(size, **shared)(x)
    else:
        x = spatial("Conv", x)(filters, size, kernel_initializer=initializers.HeUniform(), **shared)(x)
    return batch_norm(x, norm, epsilon=epsilon, gamma_initializer=gamma)


def conv_unit(
    x: KerasTensor,
    filters: int,
    size: Size,
    stride: int = 1,
    padding: str = "same",
    *,
    name: str,
    epsilon: float = 1e-5,
) -> KerasTensor:
    """Convolution, BatchNorm and ReLU."""
    x = conv_norm(x, filters, size, stride, padding, conv=f"{name}.conv", norm=f"{name}.bn", epsilon=epsilon)
    return activate(x, "relu", name)


def batch_norm(x: KerasTensor, name: str, **options: Any) -> KerasTensor:
    # Keras's momentum of 0.99 leaves stale statistics after a short run.
    return layers.BatchNormalization(momentum=0.9, name=name, **options)(x)


def pool(
    x: KerasTensor, size: Size = 2, stride: Size | None = None, padding: str = "valid", kind: str = "max", *, name: str
) -> KerasTensor:
    _check_room(x, size, padding, name)
    return spatial(f"{kind.title()}Pooling", x)(size, stride or size, padding, name=name)(x)


def global_pool(x: KerasTensor, name: str = "pool", kind: str = "average") -> KerasTensor:
    return spatial(f"Global{kind.title()}Pooling", x)(name=name)(x)


def dense(x: KerasTensor, units: int, name: str, activation: str | None = "relu") -> KerasTensor:
    x = layers.Flatten(name=f"{name}.flatten")(x) if x.ndim > 2 else x
    start = initializers.HeUniform() if activation == "relu" else initializers.GlorotUniform()
    return layers.Dense(units, activation, kernel_initializer=start, name=name)(x)


def activate(x: KerasTensor, function: str, owner: str) -> KerasTensor:
    return layers.Activation(function, name=f"{owner}.{function}")(x)


def _check_room(x: KerasTensor, size: Size, padding: str, name: str) -> None:
    sides = x.shape[1:-1]
    window = (size,) * len(sides) if isinstance(size, int) else size
    if len(window) != len(sides):
        raise InputError(f"The layer '{name}' has a window of {len(window)} sides, and its input has {len(sides)}.")
    if padding == "valid" and any(side and side < needed for side, needed in zip(sides, window, strict=True)):
        raise InputError(
            f"The input is too small for the layer '{name}': its window is {' x '.join(map(str, window))}, and only "
            f"{' x '.join(map(str, sides))} is left there. Raise model.input_size."
        )


Builder = TypeVar("Builder", bound=Callable[..., Features])
Strides = dict[str, int | None]
DECLARED_BLOCKS: dict[Callable[..., Features], Callable[[keras.Model], Strides]] = {}


def backbone(blocks: Strides | Callable[[keras.Model], Strides]) -> Callable[[Builder], Builder]:
    """Declare a builder's blocks, the units of `train.freeze`: the first layer with weights of each, and its stride.

    A block of dense layers has the stride None. Where the blocks depend on the options, give a function of the model.
    """

    def declare(builder: Builder) -> Builder:
        DECLARED_BLOCKS[builder] = blocks if callable(blocks) else lambda model: blocks
        return builder

    return declare
