"""A classifier of crops, run over an image pyramid in one convolutional pass (Sermanet et al., 2014).

The stored model is that classifier. Beside the classes and the background, it gives the box of the window's object.
"""

import zlib
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from components.data.examples import Example
from components.models.assembly import HEAD, Blueprint, assemble
from components.models.fusion import any_size, fused
from components.models.twin_layers import Twin
from components.models.windownet import DENSE, LAST_MAP, WINDOW
from components.ops.boxes import area, convert_boxes
from components.ops.regions import decode_boxes, encode_boxes
from components.tasks.detect.answer import detections
from components.tasks.detect.matching import Shown, match, padded
from components.tasks.detect.windows import Windows
from components.tasks.method import Defaults, Losses, Method, Prepare
from components.transforms.base import View

OBJECTS, RANDOM, HARD = 32, 32, 16  # crops of an image in a step; the last two kinds are background
CODE_WEIGHTS = (5.0, 5.0, 2.5, 2.5)


class SlidingDense(Twin):
    """A dense layer is a filter as large as its input, which is `side` cells each way."""

    def __init__(self, layer: keras.layers.Dense, side: int) -> None:
        super().__init__(layer)
        self.side = side

    def compute_output_spec(self, x: keras.KerasTensor, training: bool = False) -> keras.KerasTensor:
        return keras.KerasTensor((None, None, None, self.layer.units))

    def call(self, x: tf.Tensor) -> tf.Tensor:
        dense = self.layer
        kernel = tf.reshape(dense.kernel, [self.side, self.side, -1, dense.units])
        return dense.activation(tf.nn.bias_add(tf.nn.conv2d(tf.cast(x, tf.float32), kernel, 1, "VALID"), dense.bias))


def convolutional(classifier: keras.Model) -> keras.Model:
    """From images of any size to [batch, rows, columns, outputs]: what the classifier gives for each window."""
    last = classifier.get_layer(LAST_MAP).output
    trunk = any_size(keras.Model(classifier.input, last))
    x, side = trunk.output, last.shape[1]
    for name in (*DENSE, HEAD):
        x, side = SlidingDense(classifier.get_layer(name), side)(x), 1
    return keras.Model(trunk.input, x)


class SlidingWindow(Method):
    trains_on_features = False

    @cached_property
    def windows(self) -> Windows:
        return Windows(self.canvas.height, self.canvas.width, self.plan.details["scales"])

    def build(self, blueprint: Blueprint) -> keras.Model:
        head = keras.layers.Dense(
            len(self.plan.classes) + 5, kernel_initializer=keras.initializers.RandomNormal(0, 0.01), name=HEAD
        )
        return assemble(replace(blueprint, shape=(WINDOW, WINDOW, 3)), lambda features: head(features.vector))

    def network(self, model: keras.Model, prepare: Prepare = fused) -> Callable[..., Any]:
        """It gives [batch, windows, outputs] and, in training, the pyramid."""
        everywhere = prepare(convolutional(model))

        def run(canvases: tf.Tensor, training: bool = False) -> Any:
            levels = self.windows.pyramid(self.preprocessed(canvases))
            maps = (everywhere(level, training=False) for level in levels)
            outputs = tf.concat([tf.reshape(x, [tf.shape(x)[0], -1, x.shape[-1]]) for x in maps], axis=1)
            outputs = tf.ensure_shape(outputs, [canvases.shape[0], len(self.windows.priors), None])
            return [tf.stop_gradient(outputs), *levels] if training else outputs

        return run

    def output_names(self, layer: str) -> Sequence[Hashable]:
        return [*range(5), *self.plan.classes]

    def defaults(self, examples: Sequence[Example], device: str) -> Defaults:
        return Defaults(self.usual_epochs(len(examples), device, 450, 80, unlearnt=1), 4, 4e-3, 0.05)

    def targets(self, examples: Sequence[Example], views: Sequence[View]) -> dict[str, np.ndarray]:
        rows = [self._chosen_windows(view) for view in views]
        objects, classes, codes, random, is_background = zip(*rows, strict=True)
        return {
            "windows": np.hstack([padded(objects, OBJECTS), padded(random, RANDOM)]),
            "classes": padded(classes, OBJECTS),
            "codes": padded(codes, OBJECTS),
            "is_background": np.stack(is_background),
        }

    def losses(self, outputs: list[tf.Tensor], targets: dict[str, tf.Tensor]) -> Losses:
        """The hard negatives are the windows of background that the convolutional pass takes most for objects."""
        everywhere, *levels = outputs
        doubt = tf.where(targets["is_background"], -tf.nn.log_softmax(everywhere[..., 4:])[..., 0], -1.0)
        doubts, hard = tf.math.top_k(doubt, min(HARD, doubt.shape[1] or HARD))
        numbers = tf.concat([targets["windows"], tf.where(doubts >= 0, hard, -1)], axis=1)
        answers = self._classifier(self.windows.crops(levels, tf.maximum(numbers, 0)), training=True)
        answers = tf.reshape(answers, [tf.shape(numbers)[0], -1, answers.shape[-1]])

        classes = tf.pad(targets["classes"] + 1, [(0, 0), (0, tf.shape(numbers)[1] - OBJECTS)])
        weights = tf.gather([1.0, *self.plan.details["class_weights"]], classes) * tf.cast(numbers >= 0, tf.float32)
        wrong = tf.nn.sparse_softmax_cross_entropy_with_logits(classes, answers[..., 4:])
        misfit = tf.reduce_sum(tf.abs(answers[:, :OBJECTS, :4] - targets["codes"]), axis=-1)
        return {
            "class": (2 * tf.reduce_sum(weights * wrong), tf.reduce_sum(weights)),
            "box": (tf.reduce_sum(weights[:, :OBJECTS] * misfit) / 2, tf.reduce_sum(weights[:, :OBJECTS])),
        }

    def decide(self, outputs: tf.Tensor, sizes: tf.Tensor, calibration: dict[str, Any]) -> dict[str, tf.Tensor]:
        boxes = decode_boxes(outputs[..., :4], self.windows.priors, CODE_WEIGHTS)
        scores = tf.nn.softmax(outputs[..., 4:])[..., 1:]
        return detections(boxes, scores, sizes, self.canvas, self.plan, calibration["threshold"])

    @cached_property
    def _classifier(self) -> Callable[..., Any]:
        return fused(self.model)

    def _chosen_windows(self, view: View) -> tuple[np.ndarray, ...]:
        """Windows are square, so an object is matched as the square of its area."""
        boxes, classes, ignored = Shown.of(view)
        centred = convert_boxes(boxes, "xyxy", "cxcywh")
        centred[:, 2:] = area(boxes)[:, None] ** 0.5
        priors = self.windows.priors
        owner, is_object, is_background = match(priors, convert_boxes(centred, "cxcywh", "xyxy"), ignored, 0.5, 0.35)
        generator = np.random.default_rng(zlib.crc32(view.image.tobytes()))  # a batch stays a function of the step
        objects = np.flatnonzero(is_object)
        turns = generator.exponential(size=len(objects)) * np.bincount(owner[objects])[owner[objects]]  # each box alike
        objects = objects[np.argsort(turns)[:OBJECTS]]
        codes = encode_boxes(boxes[owner[objects]], priors[objects], CODE_WEIGHTS)
        random = generator.permutation(np.flatnonzero(is_background))[:RANDOM]
        return objects.astype(np.int32), classes[owner[objects]], codes, random.astype(np.int32), is_background
