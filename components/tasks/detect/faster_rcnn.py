"""A two-stage detector (Ren et al., 2015): one network proposes regions, and a head classifies and refines each."""

import math
from collections.abc import Hashable, Mapping, Sequence
from functools import cached_property
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from keras import layers

from convpipe.components.models.assembly import HEAD
from convpipe.components.models.blocks import Features
from convpipe.components.models.pyramid import predictor, pyramid
from convpipe.components.ops.regions import decode_boxes, roi_align
from convpipe.components.ops.suppression import each_image
from convpipe.components.tasks.base.network import Network, Tensors
from convpipe.components.tasks.detect.grid import Grid
from convpipe.components.tasks.detect.models import AnchorDetails
from convpipe.components.tasks.detect.postprocess import detections

STRIDES, WIDTH = (8, 16, 32), 64
POOLED, HIDDEN = 5, 256
FIRST_SCORE = 0.01
CODE_WEIGHTS = (10.0, 10.0, 5.0, 5.0)
CLASSES, CODES = f"{HEAD}.classes", f"{HEAD}.codes"
CANDIDATES_PER_PROPOSAL, SUPPRESSION_IOU = 6, 0.7


class FasterRcnn(Network):
    """The model's outputs are the proposal network's three maps, the map that regions are cut from, and the head's."""

    needs_grid = True

    @cached_property
    def details(self) -> AnchorDetails:
        return self.spec.details.as_type(AnchorDetails)

    @cached_property
    def priors(self) -> np.ndarray:
        grid = Grid(self.canvas.height, self.canvas.width, STRIDES, np.array(self.details.anchors))
        return grid.priors.astype(np.float32)

    def output_names(self, layer: str) -> Sequence[Hashable] | None:
        return [None, *self.spec.classes] if layer == CLASSES else None

    def proposals(self, outputs: list[tf.Tensor], count: int | None = None) -> tf.Tensor:
        """[batch, count, 4] on the canvas, best first; empty boxes fill up."""
        count = count or self.details.most_detections // 2
        logits, codes = self.first_stage(outputs)
        limits = np.array([self.canvas.width, self.canvas.height] * 2, np.float32)
        boxes = tf.minimum(tf.maximum(decode_boxes(codes, self.priors), 0.0), limits)
        return each_image(lambda *one: (_propose(one[0], one[1], count),), (boxes, logits), (tf.float32,))[0]

    def postprocess(
        self, model: keras.Model, outputs: list[tf.Tensor], sizes: tf.Tensor, calibration: Mapping[str, Any]
    ) -> Tensors:
        regions = self.proposals(outputs)
        logits, codes = self.second_stage(model, outputs, regions)
        boxes, scores = decode_boxes(codes, regions, CODE_WEIGHTS), tf.nn.softmax(logits)[..., 1:]
        return detections(boxes, scores, sizes, self.canvas, self.details, calibration["threshold"])

    def head(self, features: Features) -> list[keras.KerasTensor]:
        levels = pyramid(features.maps, STRIDES, WIDTH)
        start = np.tile([0, 0, 0, 0, math.log(FIRST_SCORE)], len(self.details.anchors) // len(STRIDES))
        outputs = [predictor(x, start, str(stride)) for stride, x in zip(STRIDES, levels, strict=True)]
        # Stock layers cannot cut out regions. So the stored model has the head on the whole map, and we call it.
        x = layers.Flatten(name=f"{HEAD}.flatten")(layers.Resizing(POOLED, POOLED, name=f"{HEAD}.whole")(levels[0]))
        for name in ("hidden1", "hidden2"):
            x = layers.Dense(HIDDEN, "relu", name=f"{HEAD}.{name}")(x)
        small = keras.initializers.RandomNormal(0, 0.01)
        last = {CLASSES: len(self.spec.classes) + 1, CODES: 4}
        return [
            *outputs,
            levels[0],
            *(layers.Dense(n, kernel_initializer=small, name=name)(x) for name, n in last.items()),
        ]

    def first_stage(self, outputs: list[tf.Tensor]) -> tuple[tf.Tensor, tf.Tensor]:
        """For each prior, the logit that it is an object, and the code of its box."""
        flat = tf.concat([tf.reshape(x, [-1, math.prod(x.shape[1:]) // 5, 5]) for x in outputs[: len(STRIDES)]], axis=1)
        return flat[..., 4], flat[..., :4] / 4

    def second_stage(
        self, model: keras.Model, outputs: list[tf.Tensor], regions: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """For each region, the logits of the background and the classes, and the code of its box."""
        x = tf.reshape(roi_align(outputs[len(STRIDES)], regions, POOLED, STRIDES[0]), [-1, POOLED**2 * WIDTH])
        for name in ("hidden1", "hidden2"):
            x = model.get_layer(f"{HEAD}.{name}")(x)
        logits, codes = (model.get_layer(name)(x) for name in (CLASSES, CODES))
        return tf.reshape(logits, [-1, regions.shape[1], logits.shape[-1]]), tf.reshape(
            codes, [-1, regions.shape[1], 4]
        )


def _propose(boxes: tf.Tensor, logits: tf.Tensor, count: int) -> tf.Tensor:
    """The best boxes of one image after non-max suppression."""
    best, chosen = tf.math.top_k(logits, min(CANDIDATES_PER_PROPOSAL * count, logits.shape[0]))
    boxes = tf.gather(boxes, chosen)
    kept, found = tf.raw_ops.NonMaxSuppressionV4(
        boxes=boxes,
        scores=tf.sigmoid(best),
        max_output_size=count,
        iou_threshold=SUPPRESSION_IOU,
        score_threshold=0.0,
        pad_to_max_output_size=True,
    )
    return tf.where((tf.range(count) < found)[:, None], tf.gather(boxes, tf.ensure_shape(kept, [count])), 0.0)
