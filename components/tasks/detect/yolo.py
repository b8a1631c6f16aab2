"""A one-stage detector: a grid with anchor boxes at three scales."""

import math
from collections.abc import Hashable, Sequence
from functools import cached_property
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from components.data.examples import Example
from components.models.assembly import Blueprint, assemble
from components.models.blocks import Features
from components.models.pyramid import predictor, pyramid
from components.tasks.detect.answer import detections
from components.tasks.detect.grid import Grid
from components.tasks.detect.matching import Shown, padded
from components.tasks.detect.yolo_loss import yolo_losses
from components.tasks.method import Defaults, Losses, Method
from components.transforms.base import View

STRIDES = (8, 16, 32)
FIRST_SCORE = 0.005  # nearly every slot is background


class Yolo(Method):
    @cached_property
    def grid(self) -> Grid:
        return Grid(self.canvas.height, self.canvas.width, STRIDES, np.array(self.plan.details["anchors"]))

    def build(self, blueprint: Blueprint) -> keras.Model:
        return assemble(blueprint, self._head, grid=True)

    def output_names(self, layer: str) -> Sequence[Hashable]:
        return [(anchor, field) for anchor in range(self.grid.per_cell) for field in (*range(4), *self.plan.classes)]

    def defaults(self, examples: Sequence[Example], device: str) -> Defaults:
        epochs = self.usual_epochs(len(examples), device, 450, 80)
        if device == "gpu":
            return Defaults(epochs, 16, 3e-3, 0.05, backbone_rate=0.08)
        return Defaults(epochs, 8, 6e-3, 0.05, backbone_rate=0.08)

    def targets(self, examples: Sequence[Example], views: Sequence[View]) -> dict[str, np.ndarray]:
        """Padded to the batch's fullest image, so there is no limit on the boxes of one."""
        rows, ignored = [], []
        for shown in map(Shown.of, views):
            slots, suits, own = self.grid.candidates(shown.boxes.astype(float))
            rows.append((shown.boxes, shown.classes, slots.astype(np.int32), suits, own))
            ignored.append(self.grid.inside(shown.ignored))
        columns = zip(("boxes", "classes", "slots", "suits", "own"), zip(*rows, strict=True), strict=True)
        return {name: padded(arrays) for name, arrays in columns} | {"ignored": np.stack(ignored)}

    def losses(self, outputs: list[tf.Tensor], targets: dict[str, tf.Tensor]) -> Losses:
        return yolo_losses(*self._decode(outputs), targets, self.plan.details["class_weights"])

    def decide(self, outputs: list[tf.Tensor], sizes: tf.Tensor, calibration: dict[str, Any]) -> dict[str, tf.Tensor]:
        boxes, logits = self._decode(outputs)
        return detections(boxes, tf.sigmoid(logits), sizes, self.canvas, self.plan, calibration["threshold"])

    def _head(self, features: Features) -> list[keras.KerasTensor]:
        deepest = max((x.shape[-1] for x in features.maps.values()), default=0)
        width = 64 if deepest <= 256 and len(self.plan.classes) <= 32 else 128
        start = np.tile([0.0] * 4 + [math.log(FIRST_SCORE)] * len(self.plan.classes), self.grid.per_cell)
        levels = zip(STRIDES, pyramid(features.maps, STRIDES, width), strict=True)
        return [predictor(x, start, str(stride)) for stride, x in levels]

    def _decode(self, outputs: list[tf.Tensor]) -> tuple[tf.Tensor, tf.Tensor]:
        """[batch, slots, 4] boxes on the canvas, each a shift and a scaling of its anchor, and their class logits."""
        depth = 4 + len(self.plan.classes)
        flat = tf.concat([tf.reshape(x, [-1, math.prod(x.shape[1:]) // depth, depth]) for x in outputs], axis=1)
        anchors = self.grid.sizes.astype(np.float32)
        centres = self.grid.centres.astype(np.float32) + flat[..., :2] * (anchors / 4)
        halves = anchors / 2 * tf.exp(3 * tf.tanh(flat[..., 2:4] / 6))  # bounded, yet never without a gradient
        return tf.concat([centres - halves, centres + halves], axis=-1), flat[..., 4:]
