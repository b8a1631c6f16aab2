"""Optimizers, and the schedule of their learning rate."""

import math
from collections.abc import Sequence
from typing import Any

import keras
import tensorflow as tf

MAX_GRADIENT_NORM = 10.0


class FusedAdam(keras.optimizers.Adam):
    """Keras takes a dozen passes over each variable, and long to trace them. TensorFlow has one kernel for it."""

    def update_step(self, gradient: tf.Tensor, variable: tf.Variable, learning_rate: tf.Tensor) -> None:
        place, count = self._get_variable_index(variable), tf.cast(self.iterations.value + 1, tf.float32)
        tf.raw_ops.ResourceApplyAdam(
            var=variable.handle,
            m=self._momentums[place].value.handle,
            v=self._velocities[place].value.handle,
            beta1_power=self.beta_1**count,
            beta2_power=self.beta_2**count,
            lr=learning_rate,
            beta1=self.beta_1,
            beta2=self.beta_2,
            epsilon=self.epsilon,
            grad=gradient,
        )


# Decay is added below, which makes Adam AdamW.
# name -> class, its arguments, and its usual learning rate as a multiple of Adam's
OPTIMIZERS: dict[str, tuple[Any, dict[str, Any], float]] = {
    "sgd": (keras.optimizers.SGD, {}, 50),
    "momentum": (keras.optimizers.SGD, {"momentum": 0.9, "nesterov": True}, 10),
    "adam": (FusedAdam, {}, 1),
    "adamw": (FusedAdam, {}, 1),
}


def create(
    name: str, weight_decay: float, variables: Sequence[keras.Variable], factors: Sequence[float], scale_loss: bool
) -> keras.Optimizer:
    """A built optimizer that moves each variable at its own factor of the learning rate."""
    base, arguments, _ = OPTIMIZERS[name]

    class WithFactors(base):  # type: ignore[valid-type, misc]
        def update_step(self, gradient: Any, variable: Any, learning_rate: Any) -> None:
            rate = learning_rate * factors[self._get_variable_index(variable)]
            # Keras's own decay would ignore the factor, and wear pretrained kernels away.
            if weight_decay and len(variable.shape) > 1:
                self.assign_sub(variable, variable * (rate * weight_decay))
            super().update_step(gradient, variable, rate)

        def _all_reduce_sum_gradients(self, pairs: Any) -> Any:
            return pairs  # the stepper has done that

    optimizer = WithFactors(global_clipnorm=MAX_GRADIENT_NORM, **arguments)
    if scale_loss:
        optimizer = keras.optimizers.LossScaleOptimizer(optimizer)
    optimizer.build(variables)
    return optimizer


def schedule(step: int, steps: int, warmup: float) -> float:
    """The share of the learning rate at a step: a linear rise, then half a cosine down to 0."""
    rising = round(warmup * steps)
    if step < rising:
        return (step + 1) / rising
    return (1 + math.cos(math.pi * (step - rising) / (steps - rising))) / 2
