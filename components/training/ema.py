"""The moving average of the weights, which stays on the device."""

import math
from collections.abc import Sequence

import keras
import numpy as np
import tensorflow as tf

from convpipe.components.training.checkpoint import Weights


class WeightAverage:
    """It is one flat vector, so an update is a few operations. Counters and seeds are not averaged."""

    def __init__(self, variables: Sequence[keras.Variable]) -> None:
        self._variables = variables
        self._floats = [one for one in variables if keras.backend.is_float_dtype(one.dtype)]
        self._flat = tf.zeros(sum(math.prod(one.shape) for one in self._floats))
        signature = [tf.TensorSpec(self._flat.shape), tf.TensorSpec([])]
        self._updated = tf.function(self._blended, input_signature=signature, autograph=False)

    def update(self, kept: float) -> None:
        """`kept` is the share of the average so far, and the variables make up the rest."""
        self._flat = self._updated(self._flat, np.float32(kept))

    def get(self) -> Weights:
        parts = np.split(self._flat.numpy(), np.cumsum([math.prod(one.shape) for one in self._floats]))
        averaged = {id(one): part.reshape(one.shape) for one, part in zip(self._floats, parts, strict=False)}
        return [averaged[id(one)] if id(one) in averaged else one.numpy() for one in self._variables]

    def set(self, weights: Weights) -> None:
        self._flat = tf.constant(np.concatenate([one.ravel() for one in weights if one.dtype.kind == "f"]))

    def _blended(self, flat: tf.Tensor, kept: tf.Tensor) -> tf.Tensor:
        return kept * flat + (1 - kept) * tf.concat([tf.reshape(one.value, [-1]) for one in self._floats], axis=0)
