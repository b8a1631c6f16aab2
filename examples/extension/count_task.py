"""A task: how many objects an image shows. It learns from boxes in any format."""

from dataclasses import dataclass
from typing import ClassVar

import keras
import numpy as np
import tensorflow as tf

from convpipe import extend


def counts(examples):
    return np.array([len(example.labels.boxes) for example in examples], np.float32)


class CountPreprocessor(extend.BoxPreprocessor):
    default_augment = ("flip",)  # a crop would change the count


class CountDetails(extend.Details):
    mean: float


class Regression(extend.Network):
    def head(self, features):
        start = keras.initializers.Constant(self.spec.details.as_type(CountDetails).mean)
        return keras.layers.Dense(1, kernel_initializer="zeros", bias_initializer=start, name="head")(features.vector)

    def postprocess(self, model, outputs, sizes, calibration):
        return {"count": tf.maximum(outputs[:, 0], 0.0)}


class AbsoluteError(extend.Objective):
    def recipe(self, examples, device):
        return extend.DefaultRecipe(epochs=10, batch_size=16, learning_rate=5e-3, weight_decay=0.01)

    def targets(self, examples, views):
        return {"counts": counts(examples)}

    def losses(self, model, outputs, targets):
        errors = tf.abs(outputs[:, 0] - targets["counts"])
        return {"error": (tf.reduce_sum(errors), tf.cast(tf.size(errors), tf.float32))}


class CountModels(extend.ModelFactory):
    methods: ClassVar = {"regression": extend.Method(Regression, AbsoluteError)}

    def spec(self, settings, examples, classes, device):
        details = CountDetails(mean=counts(examples).mean())
        return self.default_spec(settings, device, settings.sides(2) or (160, 160), classes, details)


@dataclass(frozen=True)
class Count(extend.Prediction):
    count: float

    def to_json(self, threshold=None):
        return {"count": float(self.count)}

    def caption(self, threshold=None):
        return f"{self.count:.1f} objects"

    def distance(self, other):
        return abs(self.count - other.count)


class CountEvaluator(extend.AveragedEvaluator):
    metrics = extend.MetricSet(
        headline=("error", "within_one"), monitor="error", higher_is_better=("within_one",), lower_is_better=("error",)
    )

    def values(self, eval_set):
        errors = np.ma.abs([one.count for one in eval_set.predictions] - counts(eval_set.examples))
        return {"error": errors, "within_one": errors <= 1}


TASK = extend.Task(
    "count",
    labels=extend.BoxLabels,
    preprocessor=CountPreprocessor,
    models=CountModels,
    prediction=Count,
    evaluator=CountEvaluator,
)
