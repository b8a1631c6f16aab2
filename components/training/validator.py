"""The model's metrics on the validation split, while it trains."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from convpipe.components.data.examples import Example, image_sizes
from convpipe.components.metrics.values import Metrics
from convpipe.components.tasks.base.evaluator import EvalSet
from convpipe.components.tasks.base.network import Tensors, with_class_names
from convpipe.components.tasks.base.prediction import Outputs, unbatch
from convpipe.components.training.data_loader import DataLoader
from convpipe.components.training.distribution import DistributionContext
from convpipe.components.training.feature_cache import FeatureCache


class Validator:
    def __init__(
        self,
        model: keras.Model,
        loader: DataLoader,
        cache: FeatureCache,
        examples: Sequence[Example],
        dist: DistributionContext,
    ) -> None:
        self.model, self.loader, self.cache, self.examples, self.dist = model, loader, cache, examples, dist
        self.task, self.network, self.classes = loader.task, loader.network, loader.network.spec.classes
        self.calibration = self.task.evaluator.default_calibration(self.classes)
        self._scorer = self.task.evaluator.scorer(self.network.spec)

    def metrics(self, from_features: bool) -> Metrics:
        """Each worker predicts on its share, so every example counts once."""
        rows = list(self.outputs(self.examples[self.dist.share], from_features))
        if self.dist.size > 1:
            names = sorted(rows[0]) if rows else []
            columns = self.dist.gather_rows([_plain([row[name] for row in rows]) for name in names])
            names = self.dist.broadcast([np.array(names)])[0].tolist()
            rows = unbatch(dict(zip(names, columns, strict=True)))
        predictions = list(map(self.task.prediction.of, rows))
        return self.task.evaluator.measure(EvalSet(self.examples, predictions, self.classes, self.calibration))

    def outputs(self, examples: Sequence[Example], from_features: bool) -> Iterator[Outputs]:
        size = self.network.modality.batch_size
        parts = [examples[start : start + size] for start in range(0, len(examples), size)]
        batches: Iterator[Any] = map(self.cache.features, parts) if from_features else self.loader.canvases(examples)
        predict = self._from_features if from_features else self._from_canvases
        for part, batch in zip(parts, batches, strict=True):
            rows = unbatch(predict(batch, image_sizes(part)))
            yield from map(self._scorer, rows, batch) if self._scorer else rows

    @cached_property
    def _from_canvases(self) -> Any:
        modality = self.network.modality
        return self._traced(self.network.forward(self.model), tf.TensorSpec([None, *modality.shape], modality.dtype))

    @cached_property
    def _from_features(self) -> Any:
        return self._traced(self.cache.head, [tf.TensorSpec(x.shape) for x in self.cache.backbone.outputs])

    def _traced(self, forward: Callable[..., Any], signature: Any) -> Any:
        def predict(inputs: Any, sizes: tf.Tensor) -> Tensors:
            outputs = forward(tf.nest.map_structure(lambda x: tf.cast(x, tf.float32), inputs))
            return with_class_names(
                self.network.postprocess(self.model, outputs, sizes, self.calibration), self.classes
            )

        return tf.function(predict, input_signature=[signature, tf.TensorSpec([None, 2], tf.int32)], autograph=False)


def _plain(values: list[Any]) -> np.ndarray:
    array = np.array(values)
    return array.astype("S") if array.dtype == object else array
