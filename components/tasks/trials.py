"""Trying networks before one is chosen. The features are stored, so training does not compute them again."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np
import tensorflow as tf

from convpipe.components.data.examples import Example
from convpipe.components.data.storage.features import FeatureStore
from convpipe.components.data.storage.packs import Packs
from convpipe.components.models.fusion import folded
from convpipe.components.models.settings import ModelSettings
from convpipe.components.runtime.timing import latency
from convpipe.components.tasks.base.features import VectorFeatures
from convpipe.components.tasks.base.spec import ModelSpec
from convpipe.components.tasks.base.task import Task
from convpipe.components.tasks.resolve import build_model
from convpipe.components.terminal import progress


@dataclass
class NetworkTrials:
    task: Task
    spec: Callable[[ModelSettings], ModelSpec]
    packs: Packs
    store: FeatureStore
    served: ModelSettings | None
    has_time: bool
    notes: list[tuple[str, str]] = field(default_factory=list)

    def features(self, settings: ModelSettings, examples: Sequence[Example]) -> np.ndarray:
        network = self.task.network(self.spec(settings))
        return VectorFeatures(build_model(network, settings, "imagenet"), network, self.packs, self.store).of(examples)

    def seconds(self, settings: ModelSettings) -> float:
        network = self.task.network(self.spec(settings))
        forward, canvas = (
            tf.function(network.forward(build_model(network, settings, "none"), folded), autograph=False),
            tf.zeros([1, *network.modality.shape]),
        )
        return latency(lambda: forward(canvas))

    def note(self, tried: str, result: str) -> None:
        self.notes.append((tried, result))
        progress.note(f"{tried}: {result}")
