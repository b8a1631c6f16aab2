"""A backbone and one dense layer."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

import keras
import tensorflow as tf

from convpipe.components.models.assembly import HEAD, classifier
from convpipe.components.models.blocks import Features
from convpipe.components.models.fusion import fused
from convpipe.components.tasks.base.network import Network, Prepare, Tensors
from convpipe.components.tasks.classify.unfamiliar import PROTOTYPES, THRESHOLD


class Classifier(Network):
    gives_logits = True
    has_vector_head = True

    def head(self, features: Features) -> Any:
        return classifier(len(self.spec.classes))(features)

    def output_names(self, layer: str) -> Sequence[Hashable]:
        return self.spec.classes

    def serving_forward(self, model: keras.Model, prepare: Prepare = fused) -> Callable[..., Any]:
        return self.forward(
            keras.Model(model.input, {"logits": model.outputs[0], "vector": model.get_layer(HEAD).input}), prepare
        )

    def postprocess(
        self, model: keras.Model, outputs: Any, sizes: tf.Tensor, calibration: Mapping[str, Any]
    ) -> Tensors:
        if not isinstance(outputs, dict):  # while it trains
            return self.label_outputs(tf.nest.flatten(outputs)[0], calibration)
        answer = self.label_outputs(outputs["logits"], calibration)
        if PROTOTYPES in calibration:
            vector = tf.math.l2_normalize(outputs["vector"], axis=1)
            cosines = tf.matmul(vector, tf.reshape(calibration[PROTOTYPES], [-1, vector.shape[1]]), transpose_b=True)
            answer["unfamiliar"] = tf.reduce_max(cosines, axis=1) < calibration[THRESHOLD]
        return answer

    def label_outputs(self, logits: tf.Tensor, calibration: Mapping[str, Any]) -> Tensors:
        probabilities = tf.nn.softmax((logits + calibration["offsets"]) / calibration["temperature"])
        labels = tf.argmax(probabilities + tf.cast(probabilities >= calibration["thresholds"], tf.float32), axis=1)
        return {
            "label": tf.cast(labels, tf.int32),
            "score": tf.reduce_sum(probabilities * tf.one_hot(labels, len(self.spec.classes)), axis=1),
            "probabilities": probabilities,
        }
