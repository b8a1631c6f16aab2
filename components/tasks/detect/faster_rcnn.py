"""A two-stage detector (Ren et al., 2015): one network proposes regions, and a head classifies and refines each."""

import math
from collections.abc import Hashable, Sequence
from functools import cached_property
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from keras import layers

from components.data.examples import Example
from components.data.packs import Packs
from components.figures.blocks import Block
from components.models.assembly import HEAD, Blueprint, assemble
from components.models.blocks import Features
from components.models.pyramid import predictor, pyramid
from components.ops.regions import decode_boxes, encode_boxes, roi_align
from components.ops.suppression import each_image
from components.tasks.detect.answer import detections
from components.tasks.detect.grid import Grid
from components.tasks.detect.matching import Shown, match, padded
from components.tasks.detect.proposals import describe_recall, proposal_losses, propose
from components.tasks.detect.region_loss import CODE_WEIGHTS, region_losses
from components.tasks.method import Defaults, Losses, Method
from components.tasks.task import Outcome
from components.transforms.base import View

STRIDES, WIDTH = (8, 16, 32), 64
POOLED, HIDDEN = 5, 256
TRAINED_PROPOSALS, TRAINED_TRUTHS = 64, 32  # regions of an image that the head learns from
FIRST_SCORE = 0.01
CLASSES, CODES = f"{HEAD}.classes", f"{HEAD}.codes"


class FasterRcnn(Method):
    """The model's outputs are the proposal network's three maps, the map that regions are cut from, and the head's."""

    @cached_property
    def priors(self) -> np.ndarray:
        grid = Grid(self.canvas.height, self.canvas.width, STRIDES, np.array(self.plan.details["anchors"]))
        return grid.priors.astype(np.float32)

    def build(self, blueprint: Blueprint) -> keras.Model:
        return assemble(blueprint, self._head, grid=True)

    def output_names(self, layer: str) -> Sequence[Hashable] | None:
        return [None, *self.plan.classes] if layer == CLASSES else None

    def defaults(self, examples: Sequence[Example], device: str) -> Defaults:
        epochs = self.usual_epochs(len(examples), device, 450, 80)
        return Defaults(epochs, 16 if device == "gpu" else 8, 3e-3, 0.05, backbone_rate=0.1)

    def targets(self, examples: Sequence[Example], views: Sequence[View]) -> dict[str, np.ndarray]:
        shown = [Shown.of(view) for view in views]
        kinds, codes = (
            np.zeros((len(views), len(self.priors)), np.int32),
            np.zeros((len(views), *self.priors.shape), np.float32),
        )
        for row, (boxes, _, ignored) in enumerate(shown):
            owner, is_object, is_background = match(self.priors, boxes, ignored, 0.5, 0.35)
            kinds[row] = np.where(is_object, 1, is_background - 1)
            codes[row, is_object] = encode_boxes(boxes[owner[is_object]], self.priors[is_object])
        # A crowded image shows another part of its boxes each time: their order follows the augmentation.
        some = [one.boxes[np.argsort(one.boxes[:, 0] % 1)] for one in shown]
        fields = {
            name: padded(parts, max(1, *map(len, parts)))
            for name, parts in zip(Shown._fields, zip(*shown, strict=True), strict=True)
        }
        return fields | {"kinds": kinds, "codes": codes, "given": padded(some, TRAINED_TRUTHS)}

    def losses(self, outputs: list[tf.Tensor], targets: dict[str, tf.Tensor]) -> Losses:
        """The head also learns from the true boxes, as the first proposals find nothing."""
        logits, codes = self._first_stage(outputs)
        given = tf.ensure_shape(targets["given"], [None, TRAINED_TRUTHS, 4])
        regions = tf.concat([tf.stop_gradient(self.proposals(outputs, TRAINED_PROPOSALS)), given], axis=1)
        return region_losses(
            regions, *self._second_stage(outputs, regions), targets, self.plan.details["class_weights"]
        ) | proposal_losses(logits, codes, targets["kinds"], targets["codes"])

    def proposals(self, outputs: list[tf.Tensor], count: int | None = None) -> tf.Tensor:
        """[batch, count, 4] on the canvas, best first; empty boxes fill up."""
        count = count or self.plan.details["most_detections"] // 2
        logits, codes = self._first_stage(outputs)
        limits = np.array([self.canvas.width, self.canvas.height] * 2, np.float32)
        boxes = tf.minimum(tf.maximum(decode_boxes(codes, self.priors), 0.0), limits)
        return each_image(lambda *one: (propose(one[0], one[1], count),), (boxes, logits), (tf.float32,))[0]

    def decide(self, outputs: list[tf.Tensor], sizes: tf.Tensor, calibration: dict[str, Any]) -> dict[str, tf.Tensor]:
        regions = self.proposals(outputs)
        logits, codes = self._second_stage(outputs, regions)
        boxes, scores = decode_boxes(codes, regions, CODE_WEIGHTS), tf.nn.softmax(logits)[..., 1:]
        return detections(boxes, scores, sizes, self.canvas, self.plan, calibration["threshold"])

    def explain(self, model: keras.Model, outcome: Outcome, packs: Packs) -> list[Block]:
        network = self.network(model)
        return describe_recall(lambda canvases: self.proposals(network(canvases)), self, outcome.examples, packs)

    def _head(self, features: Features) -> list[keras.KerasTensor]:
        levels = pyramid(features.maps, STRIDES, WIDTH)
        start = np.tile([0, 0, 0, 0, math.log(FIRST_SCORE)], len(self.plan.details["anchors"]) // len(STRIDES))
        outputs = [predictor(x, start, str(stride)) for stride, x in zip(STRIDES, levels, strict=True)]
        # Stock layers cannot cut out regions. So the stored model has the head on the whole map, and we call it.
        x = layers.Flatten(name=f"{HEAD}.flatten")(layers.Resizing(POOLED, POOLED, name=f"{HEAD}.whole")(levels[0]))
        for name in ("hidden1", "hidden2"):
            x = layers.Dense(HIDDEN, "relu", name=f"{HEAD}.{name}")(x)
        small = keras.initializers.RandomNormal(0, 0.01)
        last = {CLASSES: len(self.plan.classes) + 1, CODES: 4}
        return [
            *outputs,
            levels[0],
            *(layers.Dense(n, kernel_initializer=small, name=name)(x) for name, n in last.items()),
        ]

    def _first_stage(self, outputs: list[tf.Tensor]) -> tuple[tf.Tensor, tf.Tensor]:
        """For each prior, the logit that it is an object, and the code of its box."""
        flat = tf.concat([tf.reshape(x, [-1, math.prod(x.shape[1:]) // 5, 5]) for x in outputs[: len(STRIDES)]], axis=1)
        return flat[..., 4], flat[..., :4] / 4

    def _second_stage(self, outputs: list[tf.Tensor], regions: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """For each region, the logits of the background and the classes, and the code of its box."""
        x = tf.reshape(roi_align(outputs[len(STRIDES)], regions, POOLED, STRIDES[0]), [-1, POOLED**2 * WIDTH])
        for name in ("hidden1", "hidden2"):
            x = self.model.get_layer(f"{HEAD}.{name}")(x)
        logits, codes = (self.model.get_layer(name)(x) for name in (CLASSES, CODES))
        return tf.reshape(logits, [-1, regions.shape[1], logits.shape[-1]]), tf.reshape(
            codes, [-1, regions.shape[1], 4]
        )
