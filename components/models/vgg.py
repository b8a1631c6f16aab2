"""VGG-16 and VGG-19 (Simonyan and Zisserman, 2014). Layers bear timm's names."""

from itertools import pairwise

import keras
from keras import KerasTensor, layers

from convpipe.components.models.blocks import Features, Strides, backbone, conv, dense, global_pool, pool

WIDTHS = (64, 128, 256, 512, 512)
DEPTHS = {16: (2, 2, 3, 3, 3), 19: (2, 2, 4, 4, 4)}
WINDOW = 7  # of the first dense layer: the last map of a 224 px image


def _blocks(model: keras.Model) -> Strides:
    names = [layer.name for layer in model.layers if layer.name.startswith("features.")]
    after_pools = [name for before, name in pairwise(names) if not model.get_layer(before).weights]
    return {name: 1 << level for level, name in enumerate([names[0], *after_pools])} | {"pre_logits.fc1": None}


@backbone(_blocks)
def vgg(x: KerasTensor, depth: int) -> Features:
    maps, place = {}, 0
    for level, (width, count) in enumerate(zip(WIDTHS, DEPTHS[depth], strict=True)):
        for _ in range(count):
            x, place = conv(x, width, 3, name=f"features.{place}"), place + 2
        x, place = pool(x, name=f"features.{place}"), place + 1
        maps[2 << level] = x
    # As a convolution, the first dense layer fits any size of input.
    x = conv(x, 4096, tuple(min(side, WINDOW) for side in x.shape[1:-1]), 1, "valid", name="pre_logits.fc1")
    x = dense(layers.Dropout(0.5, name="drop1")(global_pool(x)), 4096, "pre_logits.fc2")
    return Features(maps, layers.Dropout(0.5, name="drop2")(x))
