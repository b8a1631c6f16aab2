"""A network that stylises in one pass. It is trained on the cost that `stylize` minimises (Johnson et al., 2016)."""

import base64
from collections.abc import Callable, Hashable, Sequence
from functools import cached_property
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from PIL import Image

from components.data.examples import Example
from components.data.packs import Packs
from components.figures.blocks import Block, Gallery, picture
from components.figures.drawing import side_by_side
from components.inputs.kind import Kind
from components.inputs.whole_photos import WholeImages
from components.models.assembly import HEAD, Blueprint, assemble
from components.models.blocks import Features
from components.models.fusion import any_size, fused
from components.models.restyler import mirrored
from components.ops import images
from components.tasks.method import Defaults, Losses, Method, Prepare
from components.tasks.style.critic import SMALLEST_SIDE, Critic, Grams
from components.tasks.style.settings import StyleOptions
from components.tasks.task import Answer, Outcome
from components.transforms.base import View

STRIDE, GRAIN = 4, 12.0  # pixels; grey levels
PHOTO_PIXELS = 512 * 341  # the strokes get the size that `stylize` gives them on such a photo
PATCH_STRENGTH = 0.5  # at full strength, each small patch would have to look like the whole painting
JUDGED_SIDE, PREVIEW_SIDE, SHOWN = 160, 384, 8


class FeedForward(Method):
    trains_on_features = False

    @cached_property
    def served_kind(self) -> Kind:
        return WholeImages(self.plan.input_size)

    def build(self, blueprint: Blueprint) -> keras.Model:
        def head(features: Features) -> keras.KerasTensor:
            return keras.layers.Conv2D(3, 3, name=HEAD)(mirrored(features.maps[1]))

        return assemble(blueprint, head)

    def network(self, model: keras.Model, prepare: Prepare = fused) -> Callable[..., Any]:
        prepared = prepare(any_size(model))

        def run(canvases: tf.Tensor, training: bool = False) -> tf.Tensor:
            height, width = tf.unstack(tf.shape(canvases)[1:3])
            for axis, side in ((1, height), (2, width)):
                canvases = tf.gather(canvases, tf.minimum(tf.range(side + -side % STRIDE), side - 1), axis=axis)
            # A convolution can draw no strokes on a flat sky, so it gets a grain to start them from.
            seed = tf.cast(tf.reduce_sum(canvases[:, :8]), tf.int32) if training else 0
            canvases += tf.random.stateless_normal([*tf.unstack(tf.shape(canvases)[1:3]), 1], [seed, 0], stddev=GRAIN)
            return prepared(canvases, training=training)[:, :height, :width]

        return run

    def output_names(self, layer: str) -> Sequence[Hashable] | None:
        return None

    def defaults(self, examples: Sequence[Example], device: str) -> Defaults:
        return Defaults((160_000 if device == "gpu" else 6000) / len(examples), 8 if device == "gpu" else 4, 8e-3, 0.0)

    def targets(self, examples: Sequence[Example], views: Sequence[View]) -> dict[str, np.ndarray]:
        return {"content": np.stack([np.asarray(view.image) for view in views])}

    def losses(self, outputs: tf.Tensor, targets: dict[str, tf.Tensor]) -> Losses:
        contents = tf.ensure_shape(tf.cast(targets["content"], tf.float32), [None, *self.kind.shape])
        count = tf.cast(tf.shape(contents)[0], tf.float32)
        return {name: (tf.reduce_sum(cost), count) for name, cost in self._costs(_pixels(outputs), contents).items()}

    def decide(self, outputs: tf.Tensor, sizes: tf.Tensor, calibration: dict[str, Any]) -> dict[str, tf.Tensor]:
        pixels = _pixels(outputs)
        with tf.control_dependencies([tf.debugging.check_numerics(pixels, "The model answers NaN.")]):
            # Alone, an image gets its own size back. A batch is one of training canvases.
            size = tf.where(tf.shape(sizes)[0] == 1, sizes[0], tf.shape(pixels)[1:3])
        pixels = tf.saturate_cast(tf.image.resize(pixels, size, "bicubic") + 0.5, tf.uint8)
        return {"image_bytes": tf.io.encode_png(pixels, compression=1)}

    def judged(self, answer: Answer, values: np.ndarray) -> Answer:
        """The costs of the middle of the picture."""
        after = images.decode(answer["image_bytes"])
        before = Image.fromarray(np.asarray(values, np.uint8)).resize(after.size)
        side = [int(np.clip(side, SMALLEST_SIDE, JUDGED_SIDE)) for side in after.size]
        corner = [(whole - part) // 2 for whole, part in zip(after.size, side, strict=True)]
        box = corner[0], corner[1], corner[0] + side[0], corner[1] + side[1]
        costs = self._traced_costs(*(np.asarray(image.crop(box), np.float32)[None] for image in (after, before)))
        return {name: float(cost[0]) for name, cost in costs.items()}

    def explain(self, model: keras.Model, outcome: Outcome, packs: Packs) -> list[Block]:
        network, pairs = self.network(model), []
        for example in outcome.examples[:SHOWN]:
            before = packs.picture(example.record, PREVIEW_SIDE)
            after = np.asarray(_pixels(network(tf.constant(np.asarray(before, np.float32)[None]))))[0]
            pairs.append(picture(side_by_side(before, Image.fromarray(after.round().astype(np.uint8))), example.name))
        return [
            Gallery("Before and after", pairs, "Photos that the model did not train on.", 510),
            Gallery("The style", [picture(self._style)], width=PREVIEW_SIDE),
        ]

    @cached_property
    def _style(self) -> Image.Image:
        return images.decode(base64.b64decode(self.plan.details["style"]))

    @cached_property
    def _critic(self) -> tuple[Critic, Grams]:
        with tf.init_scope():
            options = StyleOptions.model_validate(self.plan.options)
            critic = Critic(options.model_copy(update={"strength": PATCH_STRENGTH * options.strength}))
            return critic, critic.grams([(self._style, 1)], PHOTO_PIXELS)

    def _costs(self, pictures: tf.Tensor, contents: tf.Tensor) -> dict[str, tf.Tensor]:
        critic, grams = self._critic
        return critic.costs(pictures, critic.content(contents), grams)

    @cached_property
    def _traced_costs(self) -> Any:
        return tf.function(self._costs, input_signature=[tf.TensorSpec([1, None, None, 3])] * 2, autograph=False)


def _pixels(outputs: tf.Tensor) -> tf.Tensor:
    return 255 * tf.sigmoid(outputs)
