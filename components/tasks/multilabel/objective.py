"""Training a multi-label classifier with binary cross-entropy."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from convpipe.components.data.examples import Example
from convpipe.components.metrics.calibration import fit_sigmoids
from convpipe.components.ops.probe import Probe
from convpipe.components.tasks.base.network import Tensors
from convpipe.components.tasks.base.objective import DefaultRecipe, Losses
from convpipe.components.tasks.classify.objective import classifier_recipe
from convpipe.components.tasks.classify.probed import ProbedObjective
from convpipe.components.tasks.classify.probing import truth_of
from convpipe.components.tasks.multilabel.network import Tagger
from convpipe.components.transforms.base import View


class BinaryCrossEntropy(ProbedObjective[Tagger]):
    def recipe(self, examples: Sequence[Example], device: str) -> DefaultRecipe:
        usual = classifier_recipe(self.spec, len(examples), device)
        if usual.trains_head_only or not self.spec.pretrained:
            return usual
        # Such labels are often small marks, which features that were learnt on whole objects must first come to see.
        return replace(usual, epochs=2 * usual.epochs, backbone_rate=0.5)

    def to_logits(self, probe: Probe, examples: Sequence[Example]) -> tuple[np.ndarray, np.ndarray]:
        return fit_sigmoids(truth_of(examples, self.spec.classes), probe.out_of_fold)

    def targets(self, examples: Sequence[Example], views: Sequence[View]) -> dict[str, np.ndarray]:
        return {"labels": truth_of(examples, self.spec.classes).astype(np.float32)}

    def losses(self, model: keras.Model, outputs: Any, targets: Tensors) -> Losses:
        each = tf.nn.sigmoid_cross_entropy_with_logits(targets["labels"], tf.nest.flatten(outputs)[0])
        return {"cross-entropy": (tf.reduce_sum(each), tf.cast(tf.shape(each)[0], tf.float32))}
