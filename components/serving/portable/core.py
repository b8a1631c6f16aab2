"""The numeric core of an export, for one input at a time."""

from collections.abc import Callable

import keras
import numpy as np
import tensorflow as tf

from components.models.fusion import twin_of
from components.tasks.method import Method
from components.tasks.task import Calibration

DECODING = "decoding"  # the scope of all that follows the network, which int8 would ruin
Feed = dict[str, np.ndarray]  # "canvas" and "size"
Runner = Callable[[Feed], dict[str, np.ndarray]]


class Core:
    def __init__(self, model: keras.Model, method: Method, calibration: Calibration) -> None:
        self.model = method.model = model
        network = method.network(model, twin_of)
        self.specs = [
            tf.TensorSpec([1, *method.kind.shape], name="canvas"),
            tf.TensorSpec([1, 2], tf.int32, "size"),
        ]

        def answer(canvas: tf.Tensor, size: tf.Tensor) -> dict[str, tf.Tensor]:
            outputs = network(canvas)
            with tf.name_scope(DECODING):
                return method.decide(outputs, size, calibration)

        self.function = tf.function(answer, input_signature=self.specs, autograph=False)
