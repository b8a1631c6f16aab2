"""Stylising one picture, by gradient descent on its pixels from coarse to fine."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import tensorflow as tf
from PIL import Image

from convpipe.components.tasks.style.perceptual_loss import SMALLEST_SIDE, PerceptualLoss, at_area

COARSEST = 128 * 96  # pixels
RATE = 8.0  # grey levels a step
MOMENTA = 0.9, 0.99


@dataclass(frozen=True)
class Level:
    pixels: float
    steps: int


def levels(pixels: int, steps: int) -> list[Level]:
    """Each has a quarter of the next one's pixels. Its steps are cheap, so it takes twice as many."""
    count = 1 + max(0, round(math.log(pixels / COARSEST, 4)))
    return [Level(pixels / 4**n, steps * 2 ** min(n, 2)) for n in reversed(range(count))]


class ImageOptimizer:
    """`picture` is the result so far at any time."""

    def __init__(
        self, loss: PerceptualLoss, content: Image.Image, styles: Sequence[tuple[Image.Image, float]], noise: int | None
    ) -> None:
        """With `noise`, a seed, it starts from random pixels and not from the content."""
        self.loss, self.content, self.styles = loss, content, styles
        self._pixels = np.asarray(content, np.float32)
        if noise is not None:
            shape = (*at_area(content, COARSEST).size[::-1], 3)
            self._pixels = np.random.default_rng(noise).normal(128, 25, shape).astype(np.float32)

    @property
    def picture(self) -> Image.Image:
        image = Image.fromarray(np.asarray(self._pixels).clip(0, 255).round().astype(np.uint8))
        return image.resize(self.content.size, Image.Resampling.LANCZOS)

    def descend(self, level: Level, rate: Callable[[float], float] | None = None) -> Iterator[float]:
        """Adam's steps, each with the cost before it. `rate` is a function of the share of the steps that are done."""
        content = at_area(self.content, max(level.pixels, 4 * SMALLEST_SIDE**2))
        grams = self.loss.grams(self.styles, content.width * content.height)
        wanted = self.loss.content(np.asarray(content, np.float32)[None])

        @tf.function(autograph=False)
        def step(x: tf.Tensor, mean: tf.Tensor, square: tf.Tensor, size: tf.Tensor) -> tuple[tf.Tensor, ...]:
            with tf.GradientTape() as tape:
                tape.watch(x)
                cost = tf.add_n(list(self.loss.costs(x[None], wanted, grams).values()))[0]
            gradient = tape.gradient(cost, x) * tf.size(x, tf.float32)
            mean += (1 - MOMENTA[0]) * (gradient - mean)
            square += (1 - MOMENTA[1]) * (tf.square(gradient) - square)
            return tf.clip_by_value(x - size * mean / (tf.sqrt(square) + 1e-6), 0, 255), mean, square, cost

        x = tf.clip_by_value(tf.image.resize(self._pixels, content.size[::-1], "bicubic", antialias=True), 0, 255)
        mean = square = tf.zeros_like(x)
        for done in range(1, level.steps + 1):
            unbiased = (1 - MOMENTA[1] ** done) ** 0.5 / (1 - MOMENTA[0] ** done)
            size = (rate or _falling)((done - 1) / level.steps) * unbiased
            x, mean, square, cost = step(x, mean, square, tf.constant(size))
            self._pixels = x
            yield float(cost)


def _falling(progress: float) -> float:
    return RATE * (1 - progress)


def in_colours_of(content: Image.Image, stylised: Image.Image) -> Image.Image:
    """The stylised picture's brightness, with the content's colours (Gatys et al., 2016)."""
    return Image.merge("YCbCr", [stylised.convert("L"), *content.convert("YCbCr").split()[1:]]).convert("RGB")
