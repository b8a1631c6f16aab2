"""A one-stage detector: a grid with anchor boxes at three scales."""

import math
from collections.abc import Hashable, Mapping, Sequence
from functools import cached_property
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from convpipe.components.models.blocks import Features
from convpipe.components.models.pyramid import predictor, pyramid
from convpipe.components.tasks.base.network import Network, Tensors
from convpipe.components.tasks.detect.grid import Grid
from convpipe.components.tasks.detect.models import AnchorDetails, DetectorDetails
from convpipe.components.tasks.detect.postprocess import detections

STRIDES = (8, 16, 32)
FIRST_SCORE = 0.005  # nearly every slot is background


class Yolo(Network):
    needs_grid = True

    @cached_property
    def details(self) -> DetectorDetails:
        return self.spec.details.as_type(DetectorDetails)

    @property
    def anchors(self) -> np.ndarray:
        return np.array(self.details.as_type(AnchorDetails).anchors)

    @cached_property
    def grid(self) -> Grid:
        return Grid(self.canvas.height, self.canvas.width, STRIDES, self.anchors)

    def width(self, features: Features) -> int:
        deepest = max((x.shape[-1] for x in features.maps.values()), default=0)
        return 64 if deepest <= 256 and len(self.spec.classes) <= 32 else 128

    def output_names(self, layer: str) -> Sequence[Hashable]:
        return [(anchor, field) for anchor in range(self.grid.per_cell) for field in (*range(4), *self.spec.classes)]

    def postprocess(
        self, model: keras.Model, outputs: list[tf.Tensor], sizes: tf.Tensor, calibration: Mapping[str, Any]
    ) -> Tensors:
        boxes, logits = self.decode(outputs)
        return detections(boxes, tf.sigmoid(logits), sizes, self.canvas, self.details, calibration["threshold"])

    def head(self, features: Features) -> list[keras.KerasTensor]:
        start = np.tile([0.0] * 4 + [math.log(FIRST_SCORE)] * len(self.spec.classes), self.grid.per_cell)
        levels = zip(STRIDES, pyramid(features.maps, STRIDES, self.width(features)), strict=True)
        return [predictor(x, start, str(stride)) for stride, x in levels]

    def decode(self, outputs: list[tf.Tensor]) -> tuple[tf.Tensor, tf.Tensor]:
        """[batch, slots, 4] boxes on the canvas, each a shift and a scaling of its anchor, and their class logits."""
        depth = 4 + len(self.spec.classes)
        flat = tf.concat([tf.reshape(x, [-1, math.prod(x.shape[1:]) // depth, depth]) for x in outputs], axis=1)
        anchors = self.grid.sizes.astype(np.float32)
        centres = self.grid.centres.astype(np.float32) + flat[..., :2] * (anchors / 4)
        halves = anchors / 2 * tf.exp(3 * tf.tanh(flat[..., 2:4] / 6))  # bounded, yet never without a gradient
        return tf.concat([centres - halves, centres + halves], axis=-1), flat[..., 4:]
