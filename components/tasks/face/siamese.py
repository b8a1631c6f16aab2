"""One network embeds every photo. The three methods differ in their loss alone."""

from abc import abstractmethod
from collections import defaultdict
from collections.abc import Hashable, Sequence
from functools import cached_property
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from keras import KerasTensor, layers

from components.data.examples import Example
from components.models.anatomy import split_at_head
from components.models.assembly import HEAD, Blueprint, assemble
from components.models.blocks import Features
from components.tasks.face.losses import arcface_loss, pair_losses, triplet_loss
from components.tasks.face.projection import discriminants
from components.tasks.method import Defaults, HeadInputs, Losses, Method
from components.transforms.base import View

FITTED_EXAMPLES = 3000
GRID = 5
JOINED, UNIT, CENTRES = f"{HEAD}.joined", f"{HEAD}.pair", f"{HEAD}.centres"
ARCFACE_SCALE = 24.0


class Siamese(Method):
    """Its first output is the embedding."""

    compares = True  # the photos of a batch with each other

    def build(self, blueprint: Blueprint) -> keras.Model:
        def head(features: Features) -> Any:
            embedding = layers.Dense(self.plan.options["embedding_size"], name=HEAD)(_whole_and_parts(features))
            return self._outputs(layers.UnitNormalization(name=f"{HEAD}.unit")(embedding))

        return assemble(blueprint, head)

    def output_names(self, layer: str) -> Sequence[Hashable] | None:
        return list(self._people) if layer == CENTRES else None

    def defaults(self, examples: Sequence[Example], device: str) -> Defaults:
        epochs = self.usual_epochs(len(examples), device, 300, 20, unlearnt=4)
        size = self.plan.options["photos_each"] * (32 if device == "gpu" else 12)
        return Defaults(epochs, size, 2e-3, 0.05, head_rate=0.1)

    def least_batch(self) -> int:
        return 2 * int(self.plan.options["photos_each"]) if self.compares else 1

    def initialise(self, model: keras.Model, examples: Sequence[Example], features: HeadInputs) -> bool:
        """Fit the head to the pretrained features, so that it ignores what differs between photos of one identity."""
        if self.plan.continues or not self.plan.pretrained:
            return self.plan.continues
        chosen = sorted(examples, key=lambda one: (one.labels.identity, one.record.id))[:FITTED_EXAMPLES]
        head = model.get_layer(HEAD)
        ends = np.cumsum([part.shape[1] for part in model.get_layer(JOINED).input])
        parts = np.split(_from_features(model, head.input, features(chosen)), ends[:-1], axis=1)
        head.set_weights(discriminants(parts, self._numbers(chosen), head.units))
        return True

    def epoch(self, examples: Sequence[Example], generator: np.random.Generator) -> np.ndarray:
        """Runs of K photos of one identity, so that a batch is P x K. One that has too few repeats some."""
        size, photos = self.plan.options["photos_each"], defaultdict(list)
        for number in generator.permutation(len(examples)):
            photos[examples[number].labels.identity].append(number)
        runs = np.concatenate([np.resize(own, (-(-len(own) // size), size)) for own in photos.values()])
        return generator.permutation(runs).ravel()

    def targets(self, examples: Sequence[Example], views: Sequence[View]) -> dict[str, np.ndarray]:
        return {"people": self._numbers(examples)}

    def decide(self, outputs: Any, sizes: tf.Tensor, calibration: dict[str, Any]) -> dict[str, tf.Tensor]:
        embedding = tf.nest.flatten(outputs)[0]
        return {"embedding": embedding, "threshold": tf.ones_like(embedding[:, 0]) * calibration["threshold"]}

    @abstractmethod
    def _outputs(self, embedding: KerasTensor) -> Any: ...

    @cached_property
    def _people(self) -> dict[str | None, int]:
        return {identity: number for number, identity in enumerate(self.plan.details["identities"])}

    def _numbers(self, examples: Sequence[Example]) -> np.ndarray:
        return np.array([self._people[example.labels.identity] for example in examples], np.int32)


class Triplet(Siamese):
    def _outputs(self, embedding: KerasTensor) -> Any:
        return embedding

    def losses(self, outputs: tf.Tensor, targets: dict[str, tf.Tensor]) -> Losses:
        margin, mining = self.plan.options["margin"] or 0.5, self.plan.options["mining"]
        return {"triplet": triplet_loss(*_of_all_replicas(outputs, targets["people"]), margin, mining)}


class PairClassifier(Siamese):
    def _outputs(self, embedding: KerasTensor) -> Any:
        # It starts undecided at a distance of about 1. Its output here is of no use, but keeps it in the model.
        weight, bias = (keras.initializers.Constant(value) for value in (-12 / embedding.shape[1] ** 0.5, 10))
        return [embedding, layers.Dense(1, kernel_initializer=weight, bias_initializer=bias, name=UNIT)(embedding)]

    def losses(self, outputs: list[tf.Tensor], targets: dict[str, tf.Tensor]) -> Losses:
        unit, batch = self.model.get_layer(UNIT), _of_all_replicas(outputs[0], targets["people"])
        return pair_losses(*batch, unit.kernel[:, 0], unit.bias[0], self.plan.options["comparison"])


class ArcFace(Siamese):
    compares = False

    def _outputs(self, embedding: KerasTensor) -> Any:
        unit = keras.constraints.UnitNorm()
        centres = layers.Dense(len(self._people), use_bias=False, kernel_constraint=unit, name=CENTRES)
        cosines = centres(embedding)
        centres.kernel.assign(unit(centres.kernel))
        return [embedding, cosines]

    def initialise(self, model: keras.Model, examples: Sequence[Example], features: HeadInputs) -> bool:
        """Each identity's centre starts at its photos."""
        if not super().initialise(model, examples, features):
            return False
        chosen = sorted(examples, key=lambda one: one.record.id)[:FITTED_EXAMPLES]
        centres, sums = model.get_layer(CENTRES).kernel, 1e-3 * model.get_layer(CENTRES).kernel.numpy().T
        np.add.at(sums, self._numbers(chosen), _from_features(model, model.get_layer(CENTRES).input, features(chosen)))
        centres.assign(centres.constraint(sums.T))
        return True

    def losses(self, outputs: list[tf.Tensor], targets: dict[str, tf.Tensor]) -> Losses:
        margin = self.plan.options["margin"] or 0.4
        return {"arcface": arcface_loss(outputs[1], targets["people"], margin, ARCFACE_SCALE)}


def _whole_and_parts(features: Features) -> KerasTensor:
    """The pooled vector, and a coarse grid of mid-level features: a pretrained net's last layers forget the layout."""
    parts = [features.vector]
    if features.maps:
        x = features.maps[min(features.maps, key=lambda stride: abs(stride - 16))]
        x = layers.AveragePooling2D([-(-side // GRID) for side in x.shape[1:3]], padding="same", name=f"{HEAD}.grid")(x)
        parts.append(layers.Flatten(name=f"{HEAD}.parts")(x))
    return layers.Concatenate(name=JOINED)(parts)


def _from_features(model: keras.Model, wanted: KerasTensor, features: list[np.ndarray]) -> np.ndarray:
    return np.asarray(keras.Model(split_at_head(model)[0].outputs, wanted)(features))


def _of_all_replicas(*tensors: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Pairs are sought in the whole batch. Each replica then has the same sum and count, whose ratio is unchanged."""
    embeddings, people = (tf.distribute.get_replica_context().all_gather(one, axis=0) for one in tensors)
    return embeddings, people
