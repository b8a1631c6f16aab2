"""One optimizer step of one phase, on all replicas."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf

from convpipe.components.tasks.base.network import Tensors
from convpipe.components.tasks.base.objective import Objective
from convpipe.components.training.data_loader import Batch
from convpipe.components.training.distribution import DistributionContext
from convpipe.components.training.optimizers import OPTIMIZERS, LossScaling
from convpipe.components.training.phases import Phase
from convpipe.components.training.recipe import Recipe


class StepResult(NamedTuple):
    """On the device. Reading any of it waits for the step to end."""

    losses: Tensors  # of the whole batch
    stops: tf.Tensor  # how many replicas asked to stop


class TrainStep:
    def __init__(
        self,
        model: keras.Model,
        forward: Callable[..., Any],
        objective: Objective,
        phase: Phase,
        recipe: Recipe,
        dist: DistributionContext,
    ) -> None:
        """`forward` is the model, or the part of it that follows the batches' inputs."""
        self.model, self.objective, self.phase, self.dist, self.parts = model, objective, phase, dist, recipe.accumulate
        self._forward = lambda inputs: forward(inputs, training=True)
        self._freeze()
        self.variables = model.trainable_variables
        rates = {id(v): phase.rates[layer.name] for layer in model.layers for v in layer.trainable_variables}
        with dist.strategy.scope():
            factors = [rates[id(variable)] for variable in self.variables]
            optimizer = OPTIMIZERS[recipe.optimizer](self.variables, factors, recipe.weight_decay)
            self.optimizer = LossScaling(optimizer) if recipe.precision == "mixed_float16" else optimizer
        self._step: Any = None

    def __call__(self, batch: Batch, learning_rate: float, wants_to_stop: bool = False) -> StepResult:
        """Take a step on this worker's share of a batch. A GPU may still be at it when this returns."""
        if self._step is None:
            self._freeze()  # the trace fixes which layers train
            # The sizes of the targets differ between batches; only their ranks are fixed, so one trace serves all.
            inputs, targets = batch
            shapes = {name: tf.TensorSpec([None] * array.ndim, array.dtype) for name, array in targets.items()}
            own = tf.nest.map_structure(lambda x: tf.TensorSpec(x.shape, x.dtype), inputs)
            signature = [own, shapes, tf.TensorSpec([]), tf.TensorSpec([])]
            self._step = tf.function(self._all_replicas, input_signature=signature, autograph=False)
        return StepResult(*self._step(*batch, np.float32(learning_rate), np.float32(wants_to_stop)))

    def _freeze(self) -> None:
        for layer in self.model.layers:
            layer.trainable = layer.name in self.phase.rates or not layer.weights

    def _all_replicas(
        self, inputs: Any, targets: Tensors, rate: tf.Tensor, stop: tf.Tensor
    ) -> tuple[Tensors, tf.Tensor]:
        strategy, count = self.dist.strategy, self.dist.local_replicas
        shares = strategy.experimental_distribute_values_from_function(
            lambda context: _rows((inputs, targets), slice(context.replica_id_in_sync_group % count, None, count))
        )
        losses, stops = strategy.run(self._one_replica, (*shares, rate, stop))
        return tf.nest.map_structure(lambda same: strategy.experimental_local_results(same)[0], (losses, stops))

    def _one_replica(
        self, inputs: Any, targets: Tensors, rate: tf.Tensor, stop: tf.Tensor
    ) -> tuple[Tensors, tf.Tensor]:
        sums, total = None, 0.0
        # Neighbours stay together, for a method that compares them.
        for start, stop_at in pairwise(
            n * tf.nest.flatten(inputs)[0].shape[0] // self.parts for n in range(self.parts + 1)
        ):
            with tf.control_dependencies(tf.nest.flatten(sums or [])):  # one part at a time, or no memory is saved
                part = tf.nest.map_structure(tf.identity, _rows((inputs, targets), slice(start, stop_at)))
            found, count = self._gradients(*part)
            if self.parts > 1:  # each part is a mean over its own count, so it weighs as much as that
                found, total = tf.nest.map_structure(lambda x, weight=count: x * weight, found), total + count
            sums = tf.nest.map_structure(tf.add, sums, found) if sums else found
        if self.parts > 1:
            sums = tf.nest.map_structure(lambda x: x / total, sums)
        # Summed before the optimizer, which would clip each replica's gradients by themselves.
        (gradients, losses), stops = tf.distribute.get_replica_context().all_reduce("SUM", (sums, tf.identity(stop)))
        self.optimizer.apply(gradients, rate)
        return losses, stops

    def _gradients(self, inputs: Any, targets: Tensors) -> tuple[tuple[list[tf.Tensor], Tensors], tf.Tensor]:
        """With the losses, each divided by its count on all replicas; and the first of those counts."""
        with tf.GradientTape() as tape:
            outputs = self._forward(tf.nest.map_structure(lambda x: tf.cast(x, tf.float32), inputs))
            pairs = self.objective.losses(self.model, outputs, targets)
            own = tf.stop_gradient(tf.stack([count for _, count in pairs.values()]))
            counts = tf.maximum(tf.distribute.get_replica_context().all_reduce("SUM", own), 1.0)
            losses = {name: total / counts[place] for place, (name, (total, _)) in enumerate(pairs.items())}
            loss = self.optimizer.scale_loss(tf.add_n(list(losses.values())))
        gradients = tape.gradient(loss, [one.value for one in self.variables], unconnected_gradients="zero")
        return (list(map(tf.convert_to_tensor, gradients)), losses), counts[0]


def _rows(batch: Any, chosen: slice) -> Any:
    count = tf.nest.flatten(batch)[0].shape[0]
    return batch if len(range(count)[chosen]) == count else tf.nest.map_structure(lambda x: x[chosen], batch)
