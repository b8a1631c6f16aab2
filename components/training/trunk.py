"""The features that a frozen backbone gives, computed once."""

import math
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from components import progress
from components.data.examples import Example
from components.models.anatomy import split_at_head
from components.models.fusion import fused
from components.training.feed import Feed
from components.training.team import Team

MOST_BYTES = 2**31


class Trunk:
    """What it remembers is true until the backbone is first trained."""

    def __init__(self, model: keras.Model, feed: Feed, team: Team) -> None:
        self.backbone, self._head = split_at_head(model)
        self.feed, self.team, self._known = feed, team, dict[str, list[np.ndarray]]()

    @cached_property
    def _embed(self) -> Any:
        kind, network = self.feed.method.kind, self.feed.method.network(self.backbone)
        return tf.function(
            lambda inputs: [tf.cast(x, tf.float32) for x in tf.nest.flatten(network(tf.cast(inputs, tf.float32)))],
            input_signature=[tf.TensorSpec([None, *kind.shape], kind.dtype)],
            autograph=False,
        )

    @cached_property
    def network(self) -> Callable[..., Any]:
        """From the features to the model's outputs."""
        return fused(self._head)

    def fits(self, examples: int) -> bool:
        return 4 * examples * sum(math.prod(x.shape[1:]) for x in self.backbone.outputs) <= MOST_BYTES

    def learn(self, examples: Sequence[Example]) -> None:
        missing = list({one.record.id: one for one in examples if one.record.id not in self._known}.values())
        if not missing:
            return
        size = self.feed.method.kind.batch_size * self.team.size
        batches = self.feed.canvases(missing[self.team.share])
        with progress.bar("features", len(missing)) as advance:
            for part in (missing[start : start + size] for start in range(0, len(missing), size)):
                own = [tensor.numpy() for tensor in self._embed(next(batches))] if part[self.team.share] else []
                for example, *features in zip(part, *self.team.together(own), strict=True):
                    self._known[example.record.id] = features
                advance(len(part))

    def features(self, examples: Sequence[Example]) -> list[np.ndarray]:
        """One array for each tensor that the head reads."""
        self.learn(examples)
        return [np.stack(parts) for parts in zip(*(self._known[one.record.id] for one in examples), strict=True)]

    def forget(self) -> None:
        self._known.clear()
