"""One network embeds every photo. Two of the methods add a layer that only their loss uses."""

from collections.abc import Hashable, Mapping, Sequence
from functools import cached_property
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from keras import KerasTensor, layers

from convpipe.components.models import yunet
from convpipe.components.models.assembly import HEAD
from convpipe.components.models.blocks import Features
from convpipe.components.tasks.base.network import Network, Tensors
from convpipe.components.tasks.base.prediction import Calibration
from convpipe.components.tasks.face.finding import CANDIDATES
from convpipe.components.tasks.face.models import FOR_PEOPLE, FaceDetails
from convpipe.components.tasks.face.settings import FaceOptions
from convpipe.components.tasks.face.thresholds import pretrained_calibration

GRID = 5
JOINED, UNIT, CENTRES = f"{HEAD}.joined", f"{HEAD}.pair", f"{HEAD}.centres"


class Embedder(Network):
    """Its first output is the embedding."""

    @cached_property
    def options(self) -> FaceOptions:
        return FaceOptions.model_validate(self.spec.options)

    @cached_property
    def identity_numbers(self) -> dict[str | None, int]:
        return {identity: n for n, identity in enumerate(self.spec.details.as_type(FaceDetails).identities)}

    @property
    def knows_faces(self) -> bool:
        """The backbone's vector is an embedding already."""
        return self.spec.backbone == FOR_PEOPLE and self.spec.weights == "imagenet"

    def head(self, features: Features) -> Any:
        start = "identity" if self.knows_faces else "glorot_uniform"
        dense = layers.Dense(self.options.embedding_size, kernel_initializer=start, name=HEAD)
        return layers.UnitNormalization(name=f"{HEAD}.unit")(dense(_whole_and_parts(features)))

    def known_calibration(self, model: keras.Model) -> Calibration:
        is_untrained = self.knows_faces and np.array_equal(model.get_layer(HEAD).kernel, np.eye(128))
        return pretrained_calibration() if is_untrained and self.options.people else {}

    def locator(self) -> keras.Model | None:
        return yunet.yunet(yunet.weights_path()) if self.options.people else None

    def locate(self, locator: Any, images: tf.Tensor) -> tf.Tensor:
        return yunet.locate(locator, images, CANDIDATES)

    def postprocess(
        self, model: keras.Model, outputs: Any, sizes: tf.Tensor, calibration: Mapping[str, Any]
    ) -> Tensors:
        embedding = tf.nest.flatten(outputs)[0]
        return {"embedding": embedding, "threshold": tf.ones_like(embedding[:, 0]) * calibration["threshold"]}


class PairClassifier(Embedder):
    def head(self, features: Features) -> Any:
        embedding = super().head(features)
        # The logistic unit starts undecided at a distance of about 1. Its output is unused, but keeps it in the model.
        weight, bias = (keras.initializers.Constant(value) for value in (-12 / embedding.shape[1] ** 0.5, 10))
        return [embedding, layers.Dense(1, kernel_initializer=weight, bias_initializer=bias, name=UNIT)(embedding)]


class ArcFace(Embedder):
    def head(self, features: Features) -> Any:
        embedding, unit = super().head(features), keras.constraints.UnitNorm()
        centres = layers.Dense(len(self.identity_numbers), use_bias=False, kernel_constraint=unit, name=CENTRES)
        cosines = centres(embedding)
        centres.kernel.assign(unit(centres.kernel))
        return [embedding, cosines]

    def output_names(self, layer: str) -> Sequence[Hashable] | None:
        return list(self.identity_numbers) if layer == CENTRES else None


def _whole_and_parts(features: Features) -> KerasTensor:
    """The pooled vector, and a coarse grid of mid-level features: a pretrained net's last layers forget the layout."""
    parts = [features.vector]
    if features.maps:
        x = features.maps[min(features.maps, key=lambda stride: abs(stride - 16))]
        x = layers.AveragePooling2D([-(-side // GRID) for side in x.shape[1:3]], padding="same", name=f"{HEAD}.grid")(x)
        parts.append(layers.Flatten(name=f"{HEAD}.parts")(x))
    return layers.Concatenate(name=JOINED)(parts)
