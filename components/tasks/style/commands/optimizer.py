"""Stylising one picture, by descent on its pixels."""

from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np
import tensorflow as tf
from PIL import Image

from convpipe.components.ops.lbfgs import minimise
from convpipe.components.tasks.style.perceptual_loss import SMALLEST_SIDE, PerceptualLoss, at_area

NOISE_PIXELS = 128 * 96
FIRST_STEP = 4.0  # grey levels


class ImageOptimizer:
    """`picture` is the result so far at any time."""

    def __init__(
        self, loss: PerceptualLoss, content: Image.Image, styles: Sequence[tuple[Image.Image, float]], noise: int | None
    ) -> None:
        """With `noise`, a seed, it starts from random pixels and not from the content."""
        self.loss, self.content, self.styles = loss, content, styles
        self._pixels = _in_palette_of(np.asarray(content, np.float32), styles)
        if noise is not None:
            shape = (*at_area(content, NOISE_PIXELS).size[::-1], 3)
            self._pixels = np.random.default_rng(noise).normal(128, 25, shape).astype(np.float32)

    @property
    def picture(self) -> Image.Image:
        image = Image.fromarray(np.asarray(self._pixels).clip(0, 255).round().astype(np.uint8))
        return image.resize(self.content.size, Image.Resampling.LANCZOS)

    def descend(self, steps: int) -> Iterator[float]:
        """The cost after each pass through the network."""
        content = at_area(self.content, max(self.content.width * self.content.height, 4 * SMALLEST_SIDE**2))
        grams = self.loss.grams(self.styles, content.width * content.height)
        wanted = self.loss.content(np.asarray(content, np.float32)[None])

        @tf.function(autograph=False)
        def cost_and_gradient(x: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            with tf.GradientTape() as tape:
                tape.watch(x)
                cost = tf.add_n(list(self.loss.costs(x[None], wanted, grams).values()))[0]
            return cost, tape.gradient(cost, x)

        def function(x: np.ndarray) -> tuple[float, np.ndarray]:
            cost, gradient = cost_and_gradient(x)
            return float(cost), gradient.numpy()

        start = tf.image.resize(self._pixels, content.size[::-1], "bicubic").numpy().clip(0, 255)
        for pixels, cost in islice(minimise(function, start, (0, 255), FIRST_STEP), steps):
            self._pixels = pixels
            yield cost


def _in_palette_of(pixels: np.ndarray, styles: Sequence[tuple[Image.Image, float]]) -> np.ndarray:
    """With the mean and the covariance of the styles' colours, which would otherwise take the first steps."""
    colours, weights = (
        [np.asarray(image.resize((64, 64))).reshape(-1, 3) for image, _ in styles],
        [one for _, one in styles],
    )
    palette, shares = np.concatenate(colours), np.repeat(weights, 64 * 64)

    def root(covariance: np.ndarray, power: float) -> np.ndarray:
        values, vectors = np.linalg.eigh(covariance + 4 * np.eye(3))  # a grey photo's noise must not become colour
        return np.asarray(vectors * values**power @ vectors.T)

    mapping = root(np.cov(pixels.reshape(-1, 3).T, bias=True), -0.5) @ root(np.cov(palette.T, aweights=shares), 0.5)
    return np.asarray((pixels - pixels.mean(axis=(0, 1))) @ mapping + np.average(palette, 0, shares), np.float32)


def in_colours_of(content: Image.Image, stylised: Image.Image) -> Image.Image:
    """The stylised picture's brightness, with the content's colours (Gatys et al., 2016)."""
    return Image.merge("YCbCr", [stylised.convert("L"), *content.convert("YCbCr").split()[1:]]).convert("RGB")
