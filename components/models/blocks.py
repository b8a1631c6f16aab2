"""What the families share. They use stock Keras layers only, so a `.keras` file loads without convpipe."""

from dataclasses import dataclass

from keras import KerasTensor, initializers, layers


@dataclass(frozen=True)
class Features:
    """What a backbone gives a head: feature maps by stride, and one vector an image."""

    maps: dict[int, KerasTensor]
    vector: KerasTensor


def conv_norm(
    x: KerasTensor, filters: int | None, size: int, stride: int = 1, *, conv: str, norm: str, gamma: str = "ones"
) -> KerasTensor:
    """Convolution and BatchNorm, named `conv` and `norm`. With no `filters` the convolution is depthwise."""
    padding = "same"
    if stride > 1 and size > 1:
        # Keras's "same" pads a strided convolution on one side; the pretrained weights expect both.
        x, padding = layers.ZeroPadding2D(size // 2, name=f"{conv}.pad")(x), "valid"
    shared = {"strides": stride, "padding": padding, "use_bias": False, "name": conv}
    if filters is None:
        x = layers.DepthwiseConv2D(size, **shared)(x)
    else:
        x = layers.Conv2D(filters, size, kernel_initializer=initializers.HeUniform(), **shared)(x)
    # Keras's momentum of 0.99 leaves stale statistics after a short run.
    return layers.BatchNormalization(momentum=0.9, epsilon=1e-5, gamma_initializer=gamma, name=norm)(x)


def activate(x: KerasTensor, function: str, owner: str) -> KerasTensor:
    return layers.Activation(function, name=f"{owner}.{function}")(x)
