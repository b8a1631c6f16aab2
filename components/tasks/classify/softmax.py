"""A backbone and one dense layer, trained with cross-entropy."""

import warnings
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from components.data.examples import Example
from components.data.packs import Packs
from components.figures.blocks import Block
from components.models.assembly import HEAD, Blueprint, assemble, classifier
from components.tasks.classify.attention import attention_on_mistakes
from components.tasks.method import Defaults, HeadInputs, Losses, Method
from components.tasks.task import Outcome
from components.transforms.base import View

PROBE_EXAMPLES = 2000
LEAST_SIGNAL_STEPS = 1000
AUXILIARY_WEIGHT = 0.3
LABEL_SMOOTHING = 0.05
PROBE_INVERSE_PENALTY = 20.0  # for features of unit length


class Softmax(Method):
    gives_logits = True

    def build(self, blueprint: Blueprint) -> keras.Model:
        return assemble(blueprint, classifier(len(self.plan.classes)))

    def defaults(self, examples: Sequence[Example], device: str) -> Defaults:
        count = len(examples)
        # Larger sets get more steps, but fewer epochs.
        if self.plan.pretrained:
            epochs = np.clip(60 / count**0.5, 2, 20) * (3 if device == "gpu" else 1)
            return Defaults(epochs, 64 if device == "gpu" and count > 2000 else 16, 1e-3, 0.01, head_rate=0.3)
        epochs = np.clip(600 / count**0.5, 5, 60) * (5 if device == "gpu" else 1)
        if self.plan.kind == "signal":  # steps are cheap, and sets are often tiny
            epochs = max(epochs, LEAST_SIGNAL_STEPS * 32 / count)
        if count < 5000:
            return Defaults(epochs, 32, 5e-3, 0.05)
        # Many examples are not learnt by heart in a few epochs, so the last ones show them as the model will meet them.
        return Defaults(epochs, 128 if device == "gpu" else 64, 5e-3, 0.05, augment_until=1 if device == "gpu" else 0.7)

    def initialise(self, model: keras.Model, examples: Sequence[Example], features: HeadInputs) -> bool:
        """Fit the head to the pretrained features; a random head's first gradients would damage them."""
        if not self.plan.pretrained and self.plan.inherited is None:
            return False
        if self.plan.inherited == self.plan.classes and len(examples) > PROBE_EXAMPLES:
            return True  # the parent's head has learnt from more images than a new one would
        from sklearn.exceptions import ConvergenceWarning
        from sklearn.linear_model import LogisticRegression

        chosen = self._some_of_each_class(examples)
        head = model.get_layer(HEAD)
        vectors = features(chosen)[0]
        centre = vectors.mean(axis=0)
        spread = np.sqrt(np.square(vectors - centre).sum(axis=1).mean()) + 1e-6
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)  # fine-tuning carries on from here
            warnings.filterwarnings("ignore", "The number of unique classes")
            probe = LogisticRegression(C=PROBE_INVERSE_PENALTY, class_weight="balanced")
            probe.fit((vectors - centre) / spread, self._numbers(chosen))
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
        shares = np.zeros((len(views), len(self.plan.classes)), np.float32)
        for row, view in zip(shares, views, strict=True):
            row[list(view.classes)] = list(view.classes.values())
        return {"classes": shares}

    def losses(self, outputs: Any, targets: dict[str, tf.Tensor]) -> Losses:
        usual = self._shares.astype(np.float32)
        wanted = targets["classes"] * (1 - LABEL_SMOOTHING) + LABEL_SMOOTHING * usual
        # Common classes get their remaining advantage for free here (Menon et al., 2021), so the network learns none.
        main, *sides = (
            -tf.reduce_sum(wanted * tf.nn.log_softmax(one + np.log(usual))) for one in tf.nest.flatten(outputs)
        )
        count = tf.cast(tf.shape(wanted)[0], tf.float32)
        return {"cross-entropy": (main, count)} | (
            {"auxiliary": (AUXILIARY_WEIGHT * sum(sides), count)} if sides else {}
        )

    def explain(self, model: keras.Model, outcome: Outcome, packs: Packs) -> list[Block]:
        return attention_on_mistakes(self, model, outcome, packs)

    def decide(self, outputs: Any, sizes: tf.Tensor, calibration: dict[str, Any]) -> dict[str, tf.Tensor]:
        logits = tf.nest.flatten(outputs)[0]
        probabilities = tf.nn.softmax((logits + calibration["offsets"]) / calibration["temperature"])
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
