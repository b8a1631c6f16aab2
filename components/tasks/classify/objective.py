"""Training a classifier with cross-entropy."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from convpipe.components.data.examples import Example
from convpipe.components.metrics.calibration import balancing_weights, fit_temperature
from convpipe.components.ops.probe import Probe
from convpipe.components.tasks.base.network import Tensors
from convpipe.components.tasks.base.objective import DefaultRecipe, Losses
from convpipe.components.tasks.base.spec import ModelSpec
from convpipe.components.tasks.classify.models import ClassifierDetails
from convpipe.components.tasks.classify.network import Classifier
from convpipe.components.tasks.classify.probed import ProbedObjective
from convpipe.components.tasks.classify.probing import PROBE_EXAMPLES
from convpipe.components.transforms.base import View

LEAST_SIGNAL_STEPS = 1000
AUXILIARY_WEIGHT = 0.3
LABEL_SMOOTHING = 0.05
PROBE_SCALE = 10.0  # about what turns a probe's outputs into logits


class CrossEntropy(ProbedObjective[Classifier]):
    def __init__(self, network: Classifier) -> None:
        super().__init__(network)
        self._class_counts = self.spec.details.as_type(ClassifierDetails).class_counts
        self._class_numbers = {name: number for number, name in enumerate(self.spec.classes)}

    def recipe(self, examples: Sequence[Example], device: str) -> DefaultRecipe:
        return classifier_recipe(self.spec, len(examples), device)

    def to_logits(self, probe: Probe, examples: Sequence[Example]) -> tuple[float, float]:
        truth = self._numbers(examples)
        return PROBE_SCALE / fit_temperature(truth, PROBE_SCALE * probe.out_of_fold, balancing_weights(truth)), 0

    def epoch_order(self, examples: Sequence[Example], generator: np.random.Generator) -> np.ndarray:
        """Each class comes as often as `_shares` says. With equal classes, that is every example once."""
        order = generator.permutation(len(examples))
        repeats = (self._shares * len(examples) / self._class_counts)[self._numbers(examples)[order]]
        places = np.searchsorted(np.cumsum(repeats), np.arange(len(examples)) + generator.uniform(0.001, 0.999))
        return generator.permutation(order[places])

    def targets(self, examples: Sequence[Example], views: Sequence[View]) -> dict[str, np.ndarray]:
        shares = np.zeros((len(views), len(self.spec.classes)), np.float32)
        for row, view in zip(shares, views, strict=True):
            row[list(view.classes)] = list(view.classes.values())
        return {"classes": shares}

    def losses(self, model: keras.Model, outputs: Any, targets: Tensors) -> Losses:
        prior = self._shares.astype(np.float32)
        smoothed = targets["classes"] * (1 - LABEL_SMOOTHING) + LABEL_SMOOTHING * prior
        # Common classes get their remaining advantage for free here (Menon et al., 2021), so the network learns none.
        main, *auxiliary = (
            -tf.reduce_sum(smoothed * tf.nn.log_softmax(one + np.log(prior))) for one in tf.nest.flatten(outputs)
        )
        count = tf.cast(tf.shape(smoothed)[0], tf.float32)
        return {"cross-entropy": (main, count)} | (
            {"auxiliary": (AUXILIARY_WEIGHT * sum(auxiliary), count)} if auxiliary else {}
        )

    @cached_property
    def _shares(self) -> np.ndarray:
        """Each class's share of the batches. Equal shares would repeat the few rare images too often."""
        roots = np.sqrt(self._class_counts)
        return np.asarray(roots / roots.sum())

    def _numbers(self, examples: Sequence[Example]) -> np.ndarray:
        return np.array([self._class_numbers[str(example.labels.name)] for example in examples], np.int32)


def classifier_recipe(spec: ModelSpec, count: int, device: str) -> DefaultRecipe:
    # Larger sets get more steps, but fewer epochs.
    if spec.pretrained:
        epochs = np.clip(60 / count**0.5, 2, 20) * (3 if device == "gpu" else 1)
        batch_size, is_frozen = (
            64 if device == "gpu" and count > 2000 else 16,
            spec.details.as_type(ClassifierDetails).frozen,
        )
        if is_frozen:  # the probe has fitted the head, to all examples if they are few
            return DefaultRecipe(
                epochs * (count > PROBE_EXAMPLES), batch_size, 1e-3, 0.01, head_rate=0.03, trains_head_only=True
            )
        return DefaultRecipe(epochs, batch_size, 1e-3, 0.01, head_rate=0.3)
    epochs = np.clip(600 / count**0.5, 5, 60) * (5 if device == "gpu" else 1)
    if spec.modality == "signal":  # steps are cheap, and sets are often tiny
        epochs = max(epochs, LEAST_SIGNAL_STEPS * 32 / count)
    if count < 5000:
        return DefaultRecipe(epochs, 32, 5e-3, 0.05)
    # Many examples are not learnt by heart in a few epochs, so the last ones show them as the model will meet them.
    return DefaultRecipe(
        epochs, 128 if device == "gpu" else 64, 5e-3, 0.05, augment_until=1 if device == "gpu" else 0.7
    )
