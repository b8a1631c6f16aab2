"""The one way from an input to the prediction, which both evaluation and the export take."""

from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from convpipe.components.data.examples import content_id
from convpipe.components.models.fusion import folded
from convpipe.components.tasks import task_named
from convpipe.components.tasks.base.network import Tensors, with_class_names
from convpipe.components.tasks.base.prediction import Calibration
from convpipe.components.tasks.base.spec import ModelSpec

MOST_REMEMBERED = 2**28  # bytes


class ServingGraph:
    """`fit` puts inputs of one size on the canvas; `answer` takes a batch of canvases with their original sizes."""

    def __init__(self, model: keras.Model, spec: ModelSpec, calibration: Calibration) -> None:
        task = task_named(spec.task)
        self.model, self.network, self.modality = model, task.network(spec), task.preprocessor.serving_modality(spec)
        self.calibration = {name: tf.Variable(value, trainable=False) for name, value in calibration.items()}
        self.forward = self.network.serving_forward(model, folded)
        self.answer_specs = [
            tf.TensorSpec([None, *self.modality.canvas_shape], name="canvases"),
            tf.TensorSpec([None, 2], tf.int32, "sizes"),
        ]
        self.fit = tf.function(
            lambda batch: self.modality.fit(batch), input_signature=[self.modality.input_spec()], autograph=False
        )
        self.answer = tf.function(self._answer, input_signature=self.answer_specs, autograph=False)

    def calibrate(self, calibration: Calibration) -> None:
        for name, value in calibration.items():
            self.calibration[name].assign(value)

    def write(self, folder: Path) -> None:
        # Other routes to a SavedModel load in Python, then miss variables in TensorFlow Serving.
        archive = keras.export.ExportArchive()  # it keeps the variables that the endpoints use, and no others
        for name, (function, spec) in self.modality.endpoints(self.fit, lambda *pair: dict(self.answer(*pair))).items():
            archive.add_endpoint(name, tf.function(function, input_signature=[spec], autograph=False))
        archive.add_endpoint("fit", self.fit)
        archive.add_endpoint("answer", self.answer)
        archive.write_out(str(folder), verbose=False)

    def postprocess(self, outputs: Any, sizes: tf.Tensor) -> Tensors:
        numbers = self.network.postprocess(self.model, outputs, sizes, self.calibration)
        return with_class_names(numbers, self.network.spec.classes)

    def _answer(self, canvases: tf.Tensor, sizes: tf.Tensor) -> Tensors:
        with tf.control_dependencies([tf.debugging.Assert(tf.size(sizes) > 0, ["The batch holds no image."])]):
            canvases = tf.identity(canvases)
        return self.postprocess(self.forward(canvases), sizes)


class RememberingGraph:
    """The serving graph, but a batch goes through the network only once, however the calibration changes."""

    def __init__(self, graph: ServingGraph) -> None:
        self.fit, self._outputs, self._bytes = graph.fit, dict[str, Any](), 0
        self._forward = tf.function(graph.forward, input_signature=graph.answer_specs[:1], autograph=False)
        self._postprocess = tf.function(graph.postprocess, reduce_retracing=True, autograph=False)

    def answer(self, canvases: np.ndarray, sizes: np.ndarray) -> Tensors:
        outputs = self._outputs.get(key := content_id(canvases.tobytes()))
        if outputs is None:
            outputs = self._forward(canvases)
            self._bytes += sum(4 * int(tf.size(one)) for one in tf.nest.flatten(outputs))
            if self._bytes <= MOST_REMEMBERED:
                self._outputs[key] = outputs
        return dict(self._postprocess(outputs, sizes))
