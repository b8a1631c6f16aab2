"""Training a style network on the cost that `stylize` minimises (Johnson et al., 2016)."""

from collections.abc import Sequence

import keras
import numpy as np
import tensorflow as tf

from convpipe.components.data.examples import Example
from convpipe.components.tasks.base.network import Tensors
from convpipe.components.tasks.base.objective import DefaultRecipe, Losses, Objective
from convpipe.components.tasks.style.network import FeedForward, to_pixels
from convpipe.components.tasks.style.patch_loss import PatchLoss
from convpipe.components.transforms.base import View


class PerceptualObjective(Objective[FeedForward]):
    trains_on_features = False

    def __init__(self, network: FeedForward) -> None:
        super().__init__(network)
        self._loss = PatchLoss(self.spec)

    def recipe(self, examples: Sequence[Example], device: str) -> DefaultRecipe:
        return DefaultRecipe(
            (160_000 if device == "gpu" else 6000) / len(examples), 8 if device == "gpu" else 4, 8e-3, 0.0
        )

    def targets(self, examples: Sequence[Example], views: Sequence[View]) -> dict[str, np.ndarray]:
        return {"content": np.stack([view.image for view in views])}

    def losses(self, model: keras.Model, outputs: tf.Tensor, targets: Tensors) -> Losses:
        contents = tf.ensure_shape(tf.cast(targets["content"], tf.float32), [None, *self.network.modality.shape])
        count = tf.cast(tf.shape(contents)[0], tf.float32)
        return {
            name: (tf.reduce_sum(cost), count) for name, cost in self._loss.costs(to_pixels(outputs), contents).items()
        }
