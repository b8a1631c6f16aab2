"""Training an embedding. The three methods differ in their loss alone."""

from collections import defaultdict
from collections.abc import Sequence

import keras
import numpy as np
import tensorflow as tf
from keras import KerasTensor

from convpipe.components.data.examples import Example
from convpipe.components.models.assembly import HEAD
from convpipe.components.models.structure import split_at_head
from convpipe.components.tasks.base.network import Tensors
from convpipe.components.tasks.base.objective import DefaultRecipe, HeadInputs, Losses, Objective, default_epochs
from convpipe.components.tasks.face.losses import arcface_loss, pair_losses, triplet_loss
from convpipe.components.tasks.face.network import CENTRES, JOINED, UNIT, Embedder
from convpipe.components.tasks.face.projection import discriminants
from convpipe.components.transforms.base import View

FITTED_EXAMPLES = 3000
FEWEST_IDENTITIES = 3  # from fewer, nothing is learnt that holds for others
ARCFACE_SCALE = 24.0


class EmbeddingObjective(Objective[Embedder]):
    compares_photos = True  # of one batch with each other

    def __init__(self, network: Embedder) -> None:
        super().__init__(network)
        self.min_batch_size = 2 * network.options.photos_each if self.compares_photos else 1

    def recipe(self, examples: Sequence[Example], device: str) -> DefaultRecipe:
        epochs = default_epochs(self.spec, len(examples), device, 300, 20, from_scratch=4)
        size = self.network.options.photos_each * (32 if device == "gpu" else 12)
        if self.spec.pretrained and len(self.network.identity_numbers) < FEWEST_IDENTITIES:
            return DefaultRecipe(0, size, 2e-3, 0.05, trains_head_only=True)
        if self.network.knows_faces:  # its backbone has seen far more people than any user has
            return DefaultRecipe(epochs, size, 2e-3, 0.05, head_rate=3, trains_head_only=True)
        return DefaultRecipe(epochs, size, 2e-3, 0.05, head_rate=0.1)

    def initialise(self, model: keras.Model, examples: Sequence[Example], features: HeadInputs) -> bool:
        """Fit the head to the pretrained features, so that it ignores what differs between photos of one identity."""
        is_few = len(self.network.identity_numbers) < FEWEST_IDENTITIES
        if self.spec.continues or self.network.knows_faces or is_few or not self.spec.pretrained:
            return self.spec.continues or self.spec.pretrained
        chosen = sorted(examples, key=lambda one: (one.labels.identity, one.record.id))[:FITTED_EXAMPLES]
        head = model.get_layer(HEAD)
        ends = np.cumsum([part.shape[1] for part in tf.nest.flatten(model.get_layer(JOINED).input)])
        parts = np.split(_from_features(model, head.input, features(chosen)), ends[:-1], axis=1)
        head.set_weights(discriminants(parts, self._numbers(chosen), head.units))
        return True

    def epoch_order(self, examples: Sequence[Example], generator: np.random.Generator) -> np.ndarray:
        """Runs of K photos of one identity, so that a batch is P x K. One that has too few repeats some."""
        size, photos = self.network.options.photos_each, defaultdict(list)
        for number in generator.permutation(len(examples)):
            photos[examples[number].labels.identity].append(number)
        runs = np.concatenate([np.resize(own, (-(-len(own) // size), size)) for own in photos.values()])
        return generator.permutation(runs).ravel()

    def targets(self, examples: Sequence[Example], views: Sequence[View]) -> dict[str, np.ndarray]:
        return {"people": self._numbers(examples)}

    def _numbers(self, examples: Sequence[Example]) -> np.ndarray:
        return np.array([self.network.identity_numbers[example.labels.identity] for example in examples], np.int32)


class TripletObjective(EmbeddingObjective):
    def losses(self, model: keras.Model, outputs: tf.Tensor, targets: Tensors) -> Losses:
        margin, mining = self.network.options.margin or 0.5, self.network.options.mining
        return {"triplet": triplet_loss(*_of_all_replicas(outputs, targets["people"]), margin, mining)}


class PairObjective(EmbeddingObjective):
    def losses(self, model: keras.Model, outputs: list[tf.Tensor], targets: Tensors) -> Losses:
        unit, batch = model.get_layer(UNIT), _of_all_replicas(outputs[0], targets["people"])
        return pair_losses(*batch, unit.kernel[:, 0], unit.bias[0], self.network.options.comparison)


class ArcFaceObjective(EmbeddingObjective):
    compares_photos = False

    def initialise(self, model: keras.Model, examples: Sequence[Example], features: HeadInputs) -> bool:
        """Each identity's centre starts at its photos."""
        if not super().initialise(model, examples, features):
            return False
        chosen = sorted(examples, key=lambda one: one.record.id)[:FITTED_EXAMPLES]
        centres, sums = model.get_layer(CENTRES).kernel, 1e-3 * model.get_layer(CENTRES).kernel.numpy().T
        np.add.at(sums, self._numbers(chosen), _from_features(model, model.get_layer(CENTRES).input, features(chosen)))
        centres.assign(centres.constraint(sums.T))
        return True

    def losses(self, model: keras.Model, outputs: list[tf.Tensor], targets: Tensors) -> Losses:
        margin = self.network.options.margin or 0.4
        return {"arcface": arcface_loss(outputs[1], targets["people"], margin, ARCFACE_SCALE)}


def _from_features(model: keras.Model, wanted: KerasTensor, features: list[np.ndarray]) -> np.ndarray:
    return np.asarray(keras.Model(split_at_head(model)[0].outputs, wanted)(features))


def _of_all_replicas(*tensors: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Pairs are sought in the whole batch. Each replica then has the same sum and count, whose ratio is unchanged."""
    embeddings, people = (tf.distribute.get_replica_context().all_gather(one, axis=0) for one in tensors)
    return embeddings, people
