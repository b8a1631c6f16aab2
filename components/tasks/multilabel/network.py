"""A backbone and one dense layer, with a sigmoid for each label."""

from collections.abc import Mapping
from typing import Any

import tensorflow as tf

from convpipe.components.tasks.base.network import Tensors
from convpipe.components.tasks.classify.network import Classifier


class Tagger(Classifier):
    def label_outputs(self, logits: tf.Tensor, calibration: Mapping[str, Any]) -> Tensors:
        probabilities = tf.sigmoid(logits)
        applies = tf.cast(probabilities >= calibration["thresholds"], tf.float32)
        labels = tf.math.top_k(probabilities + applies, len(self.spec.classes)).indices
        return {
            "labels": labels,
            "scores": tf.gather(probabilities, labels, batch_dims=1),
            "confident": tf.cast(tf.reduce_sum(applies, axis=1), tf.int32),
            "probabilities": probabilities,
        }
