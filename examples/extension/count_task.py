"""A task: how many objects an image shows. It learns from boxes in any format."""

from typing import ClassVar

import keras
import numpy as np
import tensorflow as tf

from components.figures.drawing import with_caption
from components.models.assembly import HEAD, assemble
from components.tasks.averaged import AveragedTask
from components.tasks.boxed import BoxedTask
from components.tasks.method import Defaults, Method
from components.tasks.task import Plan, weights_kind


def counts(examples):
    return np.array([len(example.labels.boxes) for example in examples], np.float32)


class Count(BoxedTask, AveragedTask):
    name, usual_model = "count", "regression"
    methods: ClassVar = {"regression": "count_task:Regression"}
    figures, lower_is_better = ("within_one",), ("error",)
    headline, chosen_by = ("error", "within_one"), "error"
    default_augment: ClassVar = ["flip"]  # a crop would change the count

    def plan(self, settings, examples, classes, device):
        backbone = settings.network or "mobilenetv3"
        size, details = settings.sides(2) or (160, 160), {"mean": float(counts(examples).mean())}
        return Plan(self.name, "regression", backbone, weights_kind(settings, backbone), size, classes, details)

    def values(self, outcome):
        errors = np.ma.abs([answer["count"] for answer in outcome.answers] - counts(outcome.examples))
        return {"error": errors, "within_one": errors <= 1}

    def disagreement(self, first, second):
        return abs(first["count"] - second["count"])

    def describe(self, answer, threshold):
        return {"count": float(answer["count"])}

    def caption(self, described):
        return f"{described['count']:.1f} objects"

    def draw(self, image, described, classes):
        return with_caption(image, self.caption(described))


class Regression(Method):
    def build(self, blueprint):
        start = keras.initializers.Constant(self.plan.details["mean"])
        head = keras.layers.Dense(1, kernel_initializer="zeros", bias_initializer=start, name=HEAD)
        return assemble(blueprint, lambda features: head(features.vector))

    def output_names(self, layer):
        return None

    def defaults(self, examples, device):
        return Defaults(epochs=10, batch_size=16, learning_rate=5e-3, weight_decay=0.01)

    def targets(self, examples, views):
        return {"counts": counts(examples)}

    def losses(self, outputs, targets):
        errors = tf.abs(outputs[:, 0] - targets["counts"])
        return {"error": (tf.reduce_sum(errors), tf.cast(tf.size(errors), tf.float32))}

    def decide(self, outputs, sizes, calibration):
        return {"count": tf.maximum(outputs[:, 0], 0.0)}
