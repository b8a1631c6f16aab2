"""A backbone and one dense layer."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import keras
import tensorflow as tf

from convpipe.components.models.assembly import classifier
from convpipe.components.models.blocks import Features
from convpipe.components.tasks.base.network import Network, Tensors


class Classifier(Network):
    gives_logits = True

    def head(self, features: Features) -> Any:
        return classifier(len(self.spec.classes))(features)

    def output_names(self, layer: str) -> Sequence[Hashable]:
        return self.spec.classes

    def postprocess(
        self, model: keras.Model, outputs: Any, sizes: tf.Tensor, calibration: Mapping[str, Any]
    ) -> Tensors:
        logits = tf.nest.flatten(outputs)[0]
        probabilities = tf.nn.softmax((logits + calibration["offsets"]) / calibration["temperature"])
        labels = tf.argmax(probabilities + tf.cast(probabilities >= calibration["thresholds"], tf.float32), axis=1)
        return {
            "label": tf.cast(labels, tf.int32),
            "score": tf.reduce_sum(probabilities * tf.one_hot(labels, len(self.spec.classes)), axis=1),
            "probabilities": probabilities,
        }
