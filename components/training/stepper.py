"""One optimizer step of one phase, on all replicas."""

from typing import Any

import keras
import numpy as np
import tensorflow as tf

from components.models.fusion import fused
from components.tasks.method import Method, Phase
from components.training import optimizers
from components.training.feed import Batch
from components.training.recipe import Recipe


class Stepper:
    def __init__(
        self, model: keras.Model, method: Method, phase: Phase, recipe: Recipe, strategy: tf.distribute.Strategy
    ) -> None:
        self.model, self.method, self.phase, self.strategy = model, method, phase, strategy
        self._network = fused(model)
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
            images, targets = batch
            shapes = {name: tf.TensorSpec([None] * array.ndim, array.dtype) for name, array in targets.items()}
            signature = [tf.TensorSpec(images.shape, tf.uint8), shapes, tf.TensorSpec([])]
            self._step = tf.function(self._all_replicas, input_signature=signature, autograph=False)
        return {name: float(loss) for name, loss in self._step(*batch, np.float32(learning_rate)).items()}

    def _freeze(self) -> None:
        for layer in self.model.layers:
            layer.trainable = layer.name in self.phase.rates

    def _all_replicas(self, images: tf.Tensor, targets: dict[str, tf.Tensor], rate: tf.Tensor) -> dict[str, tf.Tensor]:
        self.optimizer.learning_rate = rate

        def share(context: Any) -> Any:
            part = slice(context.replica_id_in_sync_group, None, context.num_replicas_in_sync)
            return tf.nest.map_structure(lambda tensor: tensor[part], (images, targets))

        losses = self.strategy.run(self._one_replica, self.strategy.experimental_distribute_values_from_function(share))
        return {name: self.strategy.reduce("SUM", loss, axis=None) for name, loss in losses.items()}

    def _one_replica(self, images: tf.Tensor, targets: dict[str, tf.Tensor]) -> dict[str, tf.Tensor]:
        replicas = tf.distribute.get_replica_context()
        with tf.GradientTape() as tape:
            outputs = self._network(tf.cast(images, tf.float32), training=True)
            losses = {
                name: total / tf.maximum(replicas.all_reduce("SUM", tf.stop_gradient(count)), 1.0)
                for name, (total, count) in self.method.losses(outputs, targets).items()
            }
            loss = self.optimizer.scale_loss(tf.add_n(list(losses.values())))
        self.optimizer.apply(tape.gradient(loss, self.variables), self.variables)
        return losses
