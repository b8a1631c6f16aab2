"""The model's metrics on the validation split, while it trains."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from components.data.examples import Example
from components.tasks.method import rows
from components.tasks.task import Answer, Metrics, Outcome, image_sizes
from components.training.feed import Feed
from components.training.team import Team
from components.training.trunk import Trunk


class Validator:
    def __init__(self, model: keras.Model, feed: Feed, trunk: Trunk, examples: Sequence[Example], team: Team) -> None:
        self.team = team
        self.model, self.feed, self.trunk, self.examples = model, feed, trunk, examples
        self.calibration = feed.task.uncalibrated(feed.method.plan.classes)

    def metrics(self, from_features: bool) -> Metrics:
        """Each worker answers its share, so every example counts once."""
        answers = list(self.answers(self.examples[self.team.share], from_features))
        if self.team.size > 1:
            names = sorted(answers[0]) if answers else []
            columns = self.team.together([_plain([answer[name] for answer in answers]) for name in names])
            names = self.team.from_chief([np.array(names)])[0].tolist()
            answers = [dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True)]
        return self.feed.task.measure(Outcome(self.examples, answers, self.feed.method.plan.classes, self.calibration))

    def answers(self, examples: Sequence[Example], from_features: bool) -> Iterator[Answer]:
        size = self.feed.method.kind.batch_size
        parts = [examples[start : start + size] for start in range(0, len(examples), size)]
        batches: Iterator[Any] = map(self.trunk.features, parts) if from_features else self.feed.canvases(examples)
        for part, batch in zip(parts, batches, strict=True):
            if from_features:
                yield from rows(self._from_features(batch, image_sizes(part)))
            else:
                yield from map(self.feed.method.judged, rows(self._from_canvases(batch, image_sizes(part))), batch)

    @cached_property
    def _from_canvases(self) -> Any:
        method = self.feed.method
        return self._traced(method.network(self.model), tf.TensorSpec([None, *method.kind.shape], method.kind.dtype))

    @cached_property
    def _from_features(self) -> Any:
        return self._traced(self.trunk.network, [tf.TensorSpec(x.shape) for x in self.trunk.backbone.outputs])

    def _traced(self, network: Any, spec: Any) -> Any:
        def answer(inputs: Any, sizes: np.ndarray) -> dict[str, tf.Tensor]:
            outputs = network(tf.nest.map_structure(lambda x: tf.cast(x, tf.float32), inputs))
            return self.feed.method.answer(outputs, sizes, self.calibration)

        return tf.function(answer, input_signature=[spec, tf.TensorSpec([None, 2], tf.int32)], autograph=False)


def _plain(values: list[Any]) -> np.ndarray:
    array = np.array(values)
    return array.astype("S") if array.dtype == object else array
