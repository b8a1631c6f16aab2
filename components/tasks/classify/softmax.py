"""A backbone and one dense layer, trained with cross-entropy."""

import warnings
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from components.data.examples import Example
from components.models.assembly import HEAD, assemble, layers_from_stride
from components.models.fusion import fused
from components.tasks.method import Canvases, Defaults, Losses, Method, Phase
from components.transforms.apply import View

PROBE_EXAMPLES = 2000
LABEL_SMOOTHING = 0.05
PROBE_INVERSE_PENALTY = 20.0  # for features of unit length


class Softmax(Method):
    def build(self, weights: str) -> keras.Model:
        head = keras.layers.Dense(len(self.plan.classes), name=HEAD)
        return assemble(self.plan.backbone, self.plan.input_size, weights, lambda features: head(features.vector))

    def defaults(self, examples: Sequence[Example], device: str) -> Defaults:
        count = len(examples)
        # Larger sets get more steps, but fewer epochs.
        if self.plan.pretrained:
            epochs = np.clip(60 / count**0.5, 2, 20) * (3 if device == "gpu" else 1)
            return Defaults(epochs, 64 if device == "gpu" and count > 2000 else 16, 1e-3, 0.01)
        epochs = np.clip(600 / count**0.5, 5, 60) * (5 if device == "gpu" else 1)
        return Defaults(epochs, 32 if count < 5000 else 128 if device == "gpu" else 64, 5e-3, 0.05)

    def phases(self, model: keras.Model, examples: Sequence[Example], device: str) -> list[Phase]:
        if not self.plan.pretrained:
            return [Phase("training", 1, {layer.name: 1 for layer in model.layers})]
        # On a CPU the early layers stay as they are: they cost the most to train, and need it least.
        rates = dict.fromkeys(layers_from_stride(model, 16 if device == "cpu" else 2), 0.1)
        return [Phase("fine-tuning", 1, rates | {HEAD: 0.3})]

    def initialise(self, model: keras.Model, examples: Sequence[Example], canvases: Canvases) -> bool:
        """Fit the head to the pretrained features; a random head's first gradients would damage them."""
        if not self.plan.pretrained and self.plan.inherited is None:
            return False
        if self.plan.inherited == self.plan.classes and len(examples) > PROBE_EXAMPLES:
            return True  # the parent's head has learnt from more images than a new one would
        from sklearn.exceptions import ConvergenceWarning
        from sklearn.linear_model import LogisticRegression

        chosen = self._some_of_each_class(examples)
        head = model.get_layer(HEAD)
        trunk = fused(keras.Model(model.input, head.input))
        embed = tf.function(lambda images: trunk(images), input_signature=[tf.TensorSpec(model.input.shape)])
        features = np.concatenate([embed(batch.astype("float32")) for batch in canvases(chosen)])
        centre = features.mean(axis=0)
        spread = np.sqrt(np.square(features - centre).sum(axis=1).mean()) + 1e-6
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)  # fine-tuning carries on from here
            warnings.filterwarnings("ignore", "The number of unique classes")
            probe = LogisticRegression(C=PROBE_INVERSE_PENALTY, class_weight="balanced")
            probe.fit((features - centre) / spread, self._numbers(chosen))
        kernel, bias = probe.coef_.T / spread, probe.intercept_
        if len(self.plan.classes) == 2:  # scikit-learn keeps one logit for two classes
            kernel, bias = kernel * [-0.5, 0.5], bias * [-0.5, 0.5]
        head.set_weights([kernel, bias - centre @ kernel])
        return True

    def epoch(self, examples: Sequence[Example], generator: np.random.Generator) -> np.ndarray:
        """Each class comes as often as `_shares` says. With equal classes, that is every example once."""
        order = generator.permutation(len(examples))
        times = (self._shares * len(examples) / self.plan.details["class_counts"])[self._numbers(examples)[order]]
        places = np.searchsorted(np.cumsum(times), np.arange(len(examples)) + generator.uniform(0.001, 0.999))
        return generator.permutation(order[places])

    def targets(self, examples: Sequence[Example], views: Sequence[View]) -> dict[str, np.ndarray]:
        return {"classes": self._numbers(examples)}

    def losses(self, outputs: tf.Tensor, targets: dict[str, tf.Tensor]) -> Losses:
        count = len(self.plan.classes)
        wanted = tf.one_hot(targets["classes"], count) * (1 - LABEL_SMOOTHING) + LABEL_SMOOTHING * self._shares.astype(
            np.float32
        )
        # Common classes get their remaining advantage for free here (Menon et al., 2021), so the network learns none.
        head_start = np.log(self._shares).astype(np.float32)
        each = -tf.reduce_sum(wanted * tf.nn.log_softmax(outputs + head_start), axis=1)
        return {"cross-entropy": (tf.reduce_sum(each), tf.cast(tf.size(each), tf.float32))}

    def decide(self, outputs: tf.Tensor, sizes: tf.Tensor, calibration: dict[str, Any]) -> dict[str, tf.Tensor]:
        probabilities = tf.nn.softmax((outputs + calibration["offsets"]) / calibration["temperature"])
        answers = tf.argmax(probabilities + tf.cast(probabilities >= calibration["thresholds"], tf.float32), axis=1)
        return {
            "label": tf.cast(answers, tf.int32),
            "score": tf.reduce_sum(probabilities * tf.one_hot(answers, len(self.plan.classes)), axis=1),
            "probabilities": probabilities,
        }

    @cached_property
    def _shares(self) -> np.ndarray:
        """Of each class in the batches. Evening them out fully would repeat the few rare images too often."""
        roots = np.sqrt(self.plan.details["class_counts"])
        return np.asarray(roots / roots.sum())

    def _numbers(self, examples: Sequence[Example]) -> np.ndarray:
        return np.array([self.numbers[str(example.labels.name)] for example in examples], np.int32)

    def _some_of_each_class(self, examples: Sequence[Example]) -> list[Example]:
        each = max(5, PROBE_EXAMPLES // len(self.plan.classes))
        by_class: dict[str | None, list[Example]] = {}
        for example in sorted(examples, key=lambda example: example.record.id):
            by_class.setdefault(example.labels.name, []).append(example)
        return [example for members in by_class.values() for example in members[:each]]
