"""J = alpha J_content + beta J_style + total variation, on the features of a pretrained VGG-16."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
import tensorflow as tf
from PIL import Image
from safetensors import safe_open

from convpipe.components.models import Pretrained
from convpipe.components.models.pretrained import download
from convpipe.components.runtime.devices import cpu_has
from convpipe.components.tasks.style.costs import content_cost, mean_gram, style_cost, total_variation
from convpipe.components.tasks.style.settings import LAYERS, StyleOptions

ALPHA, BETA, SMOOTHNESS = 1.0, 6.0, 60.0
SMALLEST_SIDE = 32
RIM = 0.06  # of each side
OVERLAP = 32  # as far as the default layers see
Grams = dict[str, tf.Tensor]


class PerceptualLoss:
    """Images are [batch, height, width, 3] floats in 0..255."""

    def __init__(self, options: StyleOptions) -> None:
        self.options, self.on_gpu = options, bool(tf.config.get_visible_devices("GPU"))
        self.dtype = tf.bfloat16 if cpu_has("avx512_bf16") and not self.on_gpu else tf.float32
        wanted = {options.content_layer, *options.style_layers}
        self._layers = list(LAYERS)[: max(map(list(LAYERS).index, wanted)) + 1]

    def features(self, images: Any) -> dict[str, tf.Tensor]:
        if images.shape[0] != 1 or self.on_gpu or cpu_has("avx512f"):
            return self._features(images)
        # A batch of one would be 100 times slower (see `fusion.fused`), so it goes as two halves that overlap.
        height = tf.shape(images)[1]
        start = tf.maximum(height // 2 - OVERLAP, 0) // OVERLAP * OVERLAP
        halves = self._features(tf.concat([images[:, : height - start], images[:, start:]], axis=0))
        strides = {name: 2 ** (int(name[4]) - 1) for name in halves}
        return {
            name: tf.concat([x[:1, : (start + OVERLAP) // strides[name]], x[1:, OVERLAP // strides[name] :]], axis=1)
            for name, x in halves.items()
        }

    def _features(self, images: Any) -> dict[str, tf.Tensor]:
        x = (tf.convert_to_tensor(images) / 255 - Pretrained.mean) / Pretrained.deviation
        found: dict[str, tf.Tensor] = {}
        # Zeros around the pixels would be an edge to VGG, and the picture would get a frame.
        x = tf.cast(tf.pad(x, [[0, 0], [1, 1], [1, 1], [0, 0]], "SYMMETRIC"), self.dtype)
        for name in self._layers:
            if found and name.endswith("_1"):
                x = tf.nn.avg_pool2d(x, 2, 2, "SAME")  # the gradient of VGG's own max pooling is grainy
            kernel, bias = (tf.cast(part, self.dtype) for part in _weights()[name])
            found[name] = x = tf.nn.relu(tf.nn.bias_add(tf.nn.conv2d(x, kernel, 1, "SAME" if found else "VALID"), bias))
        return found

    def grams(self, styles: Sequence[tuple[Image.Image, float]], pixels: float) -> Grams:
        """The weighted mean over the styles, each at the size of a picture of so many pixels."""
        total, grams = sum(weight for _, weight in styles), dict.fromkeys(self.options.style_layers, 0.0)
        for style, weight in styles:
            scaled = at_area(_without_rim(style), pixels * self.options.style_scale**2)
            features = self.features(np.asarray(scaled, np.float32)[None])
            grams = {name: gram + weight / total * mean_gram(features[name]) for name, gram in grams.items()}
        return grams

    def content(self, images: Any) -> tf.Tensor:
        return self.features(images)[self.options.content_layer]

    def costs(self, images: tf.Tensor, content: tf.Tensor, grams: Grams) -> dict[str, tf.Tensor]:
        """The three terms of J, for each image.

        Each layer's cost is taken as a share of what blank features would cost, so one strength suits every style.
        """
        options, features = self.options, self.features(images)
        styles = [
            weight * style_cost(grams[name], mean_gram(features[name])) / (style_cost(grams[name], 0.0) + 1e-9)
            for name, weight in options.style_layers.items()
        ]
        blank = content_cost(content, 0.0) + 1e-9
        return {
            "content": ALPHA * content_cost(content, features[options.content_layer]) / blank,
            "style": BETA * options.strength * tf.add_n(styles) / sum(options.style_layers.values()),
            "variation": SMOOTHNESS * options.smoothness * total_variation(images / 255),
        }


def at_area(image: Image.Image, pixels: float) -> Image.Image:
    scale = (pixels / (image.width * image.height)) ** 0.5
    most = max(SMALLEST_SIDE, round(pixels / SMALLEST_SIDE))
    width, height = (min(most, max(SMALLEST_SIDE, round(side * scale))) for side in image.size)
    return image.resize((width, height), Image.Resampling.LANCZOS, reducing_gap=3)


def _without_rim(style: Image.Image) -> Image.Image:
    """A scan's frame or bare canvas would be painted along the picture's own borders."""
    x, y = (int(RIM * side) for side in style.size)
    return style.crop((x, y, style.width - x, style.height - y))


@cache
def _weights() -> dict[str, tuple[tf.Tensor, tf.Tensor]]:
    with safe_open(download("vgg16"), "numpy") as stored, tf.init_scope():
        return {
            name: (
                tf.constant(stored.get_tensor(f"{layer}.weight").transpose(2, 3, 1, 0)),
                tf.constant(stored.get_tensor(f"{layer}.bias")),
            )
            for name, layer in LAYERS.items()
        }
