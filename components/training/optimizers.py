"""Optimizers, and the schedule of their learning rate.

They are written on TensorFlow's kernels. Keras's own have one rate for all variables, sum the gradients over the
replicas after clipping them, and take a dozen passes over each variable for Adam.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar

import keras
import tensorflow as tf

from convpipe.components.runtime.devices import cpu_has

MAX_GRADIENT_NORM = 10.0


class Optimizer(ABC):
    """Each variable moves at its own factor of the learning rate. Weight decay is decoupled, and spares biases."""

    slots_per_variable: ClassVar[int] = 0
    usual_rate: ClassVar[float]  # as a multiple of Adam's

    def __init__(self, weights: Sequence[keras.Variable], factors: Sequence[float], weight_decay: float) -> None:
        """Call it in the strategy's scope."""
        self.weights, self.factors, self.weight_decay = weights, factors, weight_decay
        self.steps = _variable(0.0)
        self.slots = [[_variable(tf.zeros(one.shape)) for _ in range(self.slots_per_variable)] for one in weights]

    @property
    def variables(self) -> list[tf.Variable]:
        """Its state, for a checkpoint."""
        return [self.steps, *(slot for slots in self.slots for slot in slots)]

    def scale_loss(self, loss: tf.Tensor) -> tf.Tensor:
        return loss

    def apply(self, gradients: Sequence[tf.Tensor], learning_rate: tf.Tensor) -> None:
        """Every replica calls it with the same, summed gradients, and updates its own copy of the variables."""
        for weight, factor, slots, gradient in zip(
            self.weights, self.factors, self.slots, _clipped(gradients), strict=True
        ):
            variable, rate = weight.value, learning_rate * factor
            if self.weight_decay and len(variable.shape) > 1:
                _subtract(variable, variable * (rate * self.weight_decay))
            self._update(variable, gradient, rate, *slots)
            if weight.constraint:
                _assign(variable, weight.constraint(variable))
        _assign(self.steps, self.steps + 1)

    @abstractmethod
    def _update(self, variable: tf.Variable, gradient: tf.Tensor, rate: tf.Tensor, *slots: tf.Variable) -> None: ...


class SGD(Optimizer):
    usual_rate = 50

    def _update(self, variable: tf.Variable, gradient: tf.Tensor, rate: tf.Tensor, *slots: tf.Variable) -> None:
        _subtract(variable, gradient * rate)


class Nesterov(Optimizer):
    slots_per_variable, usual_rate, momentum = 1, 10, 0.9

    def _update(self, variable: tf.Variable, gradient: tf.Tensor, rate: tf.Tensor, *slots: tf.Variable) -> None:
        velocity = slots[0] * self.momentum - gradient * rate
        _assign(slots[0], velocity)
        _subtract(variable, gradient * rate - velocity * self.momentum)


class Adam(Optimizer):
    slots_per_variable, usual_rate, beta1, beta2, epsilon = 2, 1, 0.9, 0.999, 1e-7

    def _update(self, variable: tf.Variable, gradient: tf.Tensor, rate: tf.Tensor, *slots: tf.Variable) -> None:
        tf.raw_ops.ResourceApplyAdam(
            var=variable.handle,
            m=slots[0].handle,
            v=slots[1].handle,
            beta1_power=self.beta1 ** (self.steps + 1),
            beta2_power=self.beta2 ** (self.steps + 1),
            lr=rate,
            beta1=self.beta1,
            beta2=self.beta2,
            epsilon=self.epsilon,
            grad=gradient,
        )


class Muon(Adam):
    """Each kernel moves along its momentum made orthogonal (Jordan et al., 2024), as far as Adam would move it.

    Biases, and kernels too thin for that, take Adam's step.
    """

    usual_rate, momentum, iterations, polynomial = 3, 0.9, 4, (3.4445, -4.7750, 2.0315)

    def _update(self, variable: tf.Variable, gradient: tf.Tensor, rate: tf.Tensor, *slots: tf.Variable) -> None:
        shape = math.prod(variable.shape[:-1]), variable.shape[-1] if variable.shape else 1
        if min(shape) < 16:
            return super()._update(variable, gradient, rate, *slots)
        velocity = slots[0] * self.momentum + gradient
        _assign(slots[0], velocity)
        x, is_tall = tf.reshape(gradient + velocity * self.momentum, shape), shape[0] > shape[1]
        x = tf.transpose(x) if is_tall else x
        is_quicker = cpu_has("avx512_bf16") and not tf.config.get_visible_devices("GPU")
        x = tf.cast(x / (tf.norm(x) + 1e-12), tf.bfloat16 if is_quicker else tf.float32)
        a, b, c = self.polynomial
        for _ in range(self.iterations):  # Newton-Schulz: all singular values go to about 1
            gram = tf.matmul(x, x, transpose_b=True)
            x = a * x + (b * gram + c * gram @ gram) @ x
        x = tf.cast(tf.transpose(x) if is_tall else x, tf.float32)
        _subtract(variable, tf.reshape(x, variable.shape) * (rate * 0.2 * max(shape) ** 0.5))


OPTIMIZERS: dict[str, type[Optimizer]] = {"sgd": SGD, "momentum": Nesterov, "adam": Adam, "adamw": Adam, "muon": Muon}


class LossScaling:
    """Dynamic loss scaling for float16: a step whose gradients overflow is skipped, and halves the scale."""

    initial_scale, growth_steps = 2.0**15, 2000

    def __init__(self, optimizer: Optimizer) -> None:
        self.optimizer, self.scale, self.good_steps = optimizer, _variable(self.initial_scale), _variable(0.0)

    @property
    def variables(self) -> list[tf.Variable]:
        return [self.scale, self.good_steps, *self.optimizer.variables]

    def scale_loss(self, loss: tf.Tensor) -> tf.Tensor:
        return loss * self.scale

    def apply(self, gradients: Sequence[tf.Tensor], learning_rate: tf.Tensor) -> None:
        is_finite = tf.reduce_all([tf.reduce_all(tf.math.is_finite(gradient)) for gradient in gradients])
        unscaled = [gradient / self.scale for gradient in gradients]
        tf.cond(is_finite, lambda: self.optimizer.apply(unscaled, learning_rate), lambda: None)
        grows = is_finite & tf.equal(self.good_steps + 1, self.growth_steps)
        _assign(self.scale, self.scale * tf.where(grows, 2.0, tf.where(is_finite, 1.0, 0.5)))
        _assign(self.good_steps, tf.where(is_finite & ~grows, self.good_steps + 1, 0.0))


def schedule(step: int, steps: int, warmup: float) -> float:
    """The share of the learning rate at a step: a linear rise, then half a cosine down to 0."""
    rising = round(warmup * steps)
    if step < rising:
        return (step + 1) / rising
    return (1 + math.cos(math.pi * (step - rising) / (steps - rising))) / 2


def _clipped(gradients: Sequence[tf.Tensor]) -> list[tf.Tensor]:
    norm = tf.sqrt(tf.reduce_sum(tf.stack([tf.reduce_sum(tf.square(gradient)) for gradient in gradients])))
    return tf.clip_by_global_norm(gradients, MAX_GRADIENT_NORM, norm)[0]


def _variable(value: Any) -> tf.Variable:
    return tf.Variable(value, trainable=False)


# Inside a replica, `handle` is that replica's copy. The variable's own methods would reduce over all replicas first.
def _assign(variable: tf.Variable, value: tf.Tensor) -> None:
    tf.raw_ops.AssignVariableOp(resource=variable.handle, value=value)


def _subtract(variable: tf.Variable, value: tf.Tensor) -> None:
    tf.raw_ops.AssignSubVariableOp(resource=variable.handle, value=value)
