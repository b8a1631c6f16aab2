"""Training a multi-label classifier with binary cross-entropy."""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from convpipe.components.data.examples import Example
from convpipe.components.tasks.base.network import Tensors
from convpipe.components.tasks.base.objective import DefaultRecipe, Losses, Objective
from convpipe.components.tasks.classify.objective import classifier_recipe
from convpipe.components.tasks.multilabel.labels import truth_of
from convpipe.components.tasks.multilabel.network import Tagger
from convpipe.components.transforms.base import View


class BinaryCrossEntropy(Objective[Tagger]):
    def recipe(self, examples: Sequence[Example], device: str) -> DefaultRecipe:
        return classifier_recipe(self.spec, len(examples), device)

    def targets(self, examples: Sequence[Example], views: Sequence[View]) -> dict[str, np.ndarray]:
        return {"labels": truth_of(examples, self.spec.classes).astype(np.float32)}

    def losses(self, model: keras.Model, outputs: Any, targets: Tensors) -> Losses:
        each = tf.nn.sigmoid_cross_entropy_with_logits(targets["labels"], tf.nest.flatten(outputs)[0])
        return {"cross-entropy": (tf.reduce_sum(each), tf.cast(tf.shape(each)[0], tf.float32))}
