"""The features that a frozen backbone gives, computed once."""

import math
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from convpipe.components.data.examples import Example
from convpipe.components.models.fusion import fused
from convpipe.components.models.structure import split_at_head
from convpipe.components.tasks.base.features import VectorFeatures
from convpipe.components.terminal import progress
from convpipe.components.training.data_loader import DataLoader
from convpipe.components.training.distribution import DistributionContext

MOST_BYTES = 2**31


class FeatureCache:
    """The features hold until the backbone is first trained."""

    def __init__(
        self, model: keras.Model, loader: DataLoader, dist: DistributionContext, vectors: VectorFeatures | None = None
    ) -> None:
        """`vectors` has the features of earlier runs, where the head reads only one vector."""
        self._vectors = vectors
        self.backbone, self._head = split_at_head(model)
        self.loader, self.dist, self._known = loader, dist, dict[str, list[np.ndarray]]()

    @cached_property
    def _embed(self) -> Any:
        modality, forward = self.loader.modality, self.loader.network.forward(self.backbone)
        return tf.function(
            lambda inputs: [tf.cast(x, tf.float32) for x in tf.nest.flatten(forward(tf.cast(inputs, tf.float32)))],
            input_signature=[tf.TensorSpec([None, *modality.shape], modality.dtype)],
            autograph=False,
        )

    @cached_property
    def head(self) -> Callable[..., Any]:
        """The model from the cached features to its outputs."""
        return fused(self._head)

    def fits(self, examples: int) -> bool:
        return 4 * examples * sum(math.prod(x.shape[1:]) for x in self.backbone.outputs) <= MOST_BYTES

    def fill(self, examples: Sequence[Example]) -> None:
        missing = list({one.record.id: one for one in examples if one.record.id not in self._known}.values())
        if not missing:
            return
        if self._vectors:
            self._known |= {one.record.id: [row] for one, row in zip(missing, self._vectors.of(missing), strict=True)}
            return
        size = self.loader.modality.batch_size * self.dist.size
        batches = self.loader.canvases(missing[self.dist.share])
        with progress.bar("features", len(missing)) as advance:
            for part in (missing[start : start + size] for start in range(0, len(missing), size)):
                own = [tensor.numpy() for tensor in self._embed(next(batches))] if part[self.dist.share] else []
                for example, *features in zip(part, *self.dist.gather_rows(own), strict=True):
                    self._known[example.record.id] = features
                advance(len(part))

    def features(self, examples: Sequence[Example]) -> list[np.ndarray]:
        """One array for each tensor that the head reads."""
        self.fill(examples)
        return [np.stack(parts) for parts in zip(*(self._known[one.record.id] for one in examples), strict=True)]

    def clear(self) -> None:
        self._known.clear()
        self._vectors = None
