"""DINOv2-S beside MobileNetV3. The one knows objects and the other textures, and together they beat either."""

import numpy as np
from keras import KerasTensor, layers, ops

from convpipe.components.models.blocks import DECLARED_BLOCKS, Features, backbone
from convpipe.components.models.dinov2 import blocks_of_transformer, dinov2
from convpipe.components.models.mobilenet import mobilenetv3

LENGTH = 50.0  # about that of DINOv2's vector
MOMENT_CHANNELS, ROOT_ITERATIONS = 64, 5


@backbone(lambda model: DECLARED_BLOCKS[mobilenetv3](model) | blocks_of_transformer(model))
def dinov2_mobilenet(x: KerasTensor) -> Features:
    """The transformer costs far more for each pixel, so it sees the input at half its size."""
    objects, textures = dinov2(layers.AveragePooling2D(2, name="halve")(x)), mobilenetv3(x)
    parts = {"textures": textures.vector, "moments": second_moments(textures.maps[16][..., :MOMENT_CHANNELS])}
    scaled = [
        layers.Rescaling(LENGTH, name=f"{name}.scale")(layers.UnitNormalization(name=name)(vector))
        for name, vector in parts.items()
    ]
    return Features(textures.maps, layers.Concatenate(name="both")([objects.vector, *scaled]))


def second_moments(x: KerasTensor) -> KerasTensor:
    """Second-order pooling of [batch, height, width, C] to C (C + 1) / 2 values (Li et al., 2018).

    Which features occur together tells similar classes apart. The matrix square root, by Newton-Schulz iterations,
    keeps the commonest patterns from drowning the rest.
    """
    channels = x.shape[-1]
    x = ops.reshape(ops.cast(x, "float32"), (-1, x.shape[1] * x.shape[2], channels))
    moments = ops.matmul(ops.transpose(x, (0, 2, 1)), x)
    root = moments / ops.sqrt(ops.sum(ops.square(moments), axis=(1, 2), keepdims=True) + 1e-6)
    whitened = root  # it goes to the identity as `root` goes to the square root
    for _ in range(ROOT_ITERATIONS):
        root = 1.5 * root - 0.5 * ops.matmul(root, whitened)
        square = ops.matmul(whitened, whitened)
        whitened = 2.25 * whitened - 1.5 * square + 0.25 * ops.matmul(square, whitened)
    upper = np.flatnonzero(np.triu(np.ones((channels, channels)))).tolist()
    return ops.take(ops.reshape(root, (-1, channels**2)), upper, axis=1)
