"""A classifier of crops, run over an image pyramid in one convolutional pass (Sermanet et al., 2014).

The stored model is that classifier. Beside the classes and the background, it gives the box of the window's object.
"""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import keras
import tensorflow as tf

from convpipe.components.models.assembly import HEAD, BackboneSpec
from convpipe.components.models.blocks import Features
from convpipe.components.models.fused_layers import FusedLayer
from convpipe.components.models.fusion import any_size, fused
from convpipe.components.models.windownet import DENSE, LAST_MAP, WINDOW
from convpipe.components.ops.regions import decode_boxes
from convpipe.components.tasks.base.network import Network, Prepare, Tensors
from convpipe.components.tasks.detect.models import PyramidDetails
from convpipe.components.tasks.detect.postprocess import detections
from convpipe.components.tasks.detect.windows import Windows

CODE_WEIGHTS = (5.0, 5.0, 2.5, 2.5)


class SlidingDense(FusedLayer):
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
    backbone = any_size(keras.Model(classifier.input, last))
    x, side = backbone.output, last.shape[1]
    for name in (*DENSE, HEAD):
        x, side = SlidingDense(classifier.get_layer(name), side)(x), 1
    return keras.Model(backbone.input, x)


class SlidingWindow(Network):
    @cached_property
    def details(self) -> PyramidDetails:
        return self.spec.details.as_type(PyramidDetails)

    @cached_property
    def windows(self) -> Windows:
        return Windows(self.canvas.height, self.canvas.width, self.details.scales)

    def build(self, backbone: BackboneSpec) -> keras.Model:
        small = keras.initializers.RandomNormal(0, 0.01)
        self._dense = keras.layers.Dense(len(self.spec.classes) + 5, kernel_initializer=small, name=HEAD)
        return super().build(replace(backbone, shape=(WINDOW, WINDOW, 3)))

    def head(self, features: Features) -> keras.KerasTensor:
        """The code of the box, and the logits of the background and the classes."""
        return self._dense(features.vector)

    def forward(self, model: keras.Model, prepare: Prepare = fused) -> Callable[..., Any]:
        """It gives [batch, windows, outputs] and, in training, the pyramid."""
        everywhere = prepare(convolutional(model))

        def run(canvases: tf.Tensor, training: bool = False) -> Any:
            levels = self.windows.pyramid(self.preprocess(canvases))
            maps = (everywhere(level, training=False) for level in levels)
            outputs = tf.concat([tf.reshape(x, [tf.shape(x)[0], -1, x.shape[-1]]) for x in maps], axis=1)
            outputs = tf.ensure_shape(outputs, [canvases.shape[0], len(self.windows.priors), None])
            return [tf.stop_gradient(outputs), *levels] if training else outputs

        return run

    def output_names(self, layer: str) -> Sequence[Hashable]:
        return [*range(5), *self.spec.classes]

    def postprocess(
        self, model: keras.Model, outputs: tf.Tensor, sizes: tf.Tensor, calibration: Mapping[str, Any]
    ) -> Tensors:
        boxes = decode_boxes(outputs[..., :4], self.windows.priors, CODE_WEIGHTS)
        scores = tf.nn.softmax(outputs[..., 4:])[..., 1:]
        return detections(boxes, scores, sizes, self.canvas, self.details, calibration["threshold"])
