"""One optimizer step of one phase, on all replicas."""

from collections.abc import Callable
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from components.tasks.method import Method
from components.training import optimizers
from components.training.feed import Batch
from components.training.phases import Phase
from components.training.recipe import Recipe


class Stepper:
    def __init__(
        self,
        model: keras.Model,
        network: Callable[..., Any],
        method: Method,
        phase: Phase,
        recipe: Recipe,
        strategy: tf.distribute.Strategy,
    ) -> None:
        """`network` is the model, or the part of it that follows the batches' inputs."""
        self.model, self._network, self.method, self.phase, self.strategy = model, network, method, phase, strategy
        self._freeze()
        self.variables = model.trainable_variables
        rates = {id(v): phase.rates[layer.name] for layer in model.layers for v in layer.trainable_variables}
        with strategy.scope():
            self.optimizer = optimizers.create(
                recipe.optimizer,
                recipe.weight_decay,
                self.variables,
                [rates[id(variable)] for variable in self.variables],
                scale_loss=recipe.precision == "mixed_float16",
            )
        self._step: Any = None

    def __call__(self, batch: Batch, learning_rate: float) -> dict[str, float]:
        """Take a step, and return the batch's losses."""
        if self._step is None:
            self._freeze()  # the trace fixes which layers train
            # The sizes of the targets differ between batches; only their ranks are fixed, so one trace serves all.
            inputs, targets = batch
            shapes = {name: tf.TensorSpec([None] * array.ndim, array.dtype) for name, array in targets.items()}
            signature = [
                tf.nest.map_structure(lambda x: tf.TensorSpec(x.shape, x.dtype), inputs),
                shapes,
                tf.TensorSpec([]),
            ]
            self._step = tf.function(self._all_replicas, input_signature=signature, autograph=False)
        return {name: float(loss) for name, loss in self._step(*batch, np.float32(learning_rate)).items()}

    def _freeze(self) -> None:
        for layer in self.model.layers:
            layer.trainable = layer.name in self.phase.rates or not layer.weights

    def _all_replicas(self, inputs: Any, targets: dict[str, tf.Tensor], rate: tf.Tensor) -> dict[str, tf.Tensor]:
        self.optimizer.learning_rate = rate

        def share(context: Any) -> Any:
            part = slice(context.replica_id_in_sync_group, None, context.num_replicas_in_sync)
            return tf.nest.map_structure(lambda tensor: tensor[part], (inputs, targets))

        losses = self.strategy.run(self._one_replica, self.strategy.experimental_distribute_values_from_function(share))
        return {name: self.strategy.reduce("SUM", loss, axis=None) for name, loss in losses.items()}

    def _one_replica(self, inputs: Any, targets: dict[str, tf.Tensor]) -> dict[str, tf.Tensor]:
        replicas = tf.distribute.get_replica_context()
        with tf.GradientTape() as tape:
            outputs = self._network(tf.nest.map_structure(lambda x: tf.cast(x, tf.float32), inputs), training=True)
            losses = {
                name: total / tf.maximum(replicas.all_reduce("SUM", tf.stop_gradient(count)), 1.0)
                for name, (total, count) in self.method.losses(outputs, targets).items()
            }
            loss = self.optimizer.scale_loss(tf.add_n(list(losses.values())))
        self.optimizer.apply(tape.gradient(loss, self.variables), self.variables)
        return losses
