"""The part of an export that other runtimes can run: from one canvas to its outputs, without strings."""

from collections.abc import Callable

import keras
import numpy as np
import tensorflow as tf

from convpipe.components.models.fusion import fuse_layers
from convpipe.components.tasks.base.network import Network
from convpipe.components.tasks.base.prediction import Calibration

DECODING = "decoding"  # the scope of all that follows the network, which int8 would ruin
GraphInputs = dict[str, np.ndarray]  # "canvas" and "size"
Runner = Callable[[GraphInputs], dict[str, np.ndarray]]


class PortableGraph:
    def __init__(self, model: keras.Model, network: Network, calibration: Calibration) -> None:
        self.model = model
        forward = network.serving_forward(model, fuse_layers)
        self.specs = [
            tf.TensorSpec([1, *network.modality.shape], name="canvas"),
            tf.TensorSpec([1, 2], tf.int32, "size"),
        ]

        def predict(canvas: tf.Tensor, size: tf.Tensor) -> dict[str, tf.Tensor]:
            outputs = forward(canvas)
            with tf.name_scope(DECODING):
                return network.postprocess(model, outputs, size, calibration)

        self.function = tf.function(predict, input_signature=self.specs, autograph=False)
