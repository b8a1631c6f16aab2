"""The one way from an input to the answer, which both evaluation and the export take."""

from pathlib import Path

import keras
import tensorflow as tf

from components.models.fusion import folded
from components.tasks.method import Method
from components.tasks.task import Calibration

Outputs = dict[str, tf.Tensor]


class ServingGraph:
    """`fit` puts inputs of one size on the canvas; `answer` takes a batch of canvases with their original sizes."""

    def __init__(self, model: keras.Model, method: Method, calibration: Calibration) -> None:
        self.model, self.method, self.kind = model, method, method.served_kind
        self.calibration = {name: tf.Variable(value, trainable=False) for name, value in calibration.items()}
        method.model, self._network = model, method.network(model, folded)
        self._answer_specs = [
            tf.TensorSpec([None, *self.kind.canvas_shape], name="canvases"),
            tf.TensorSpec([None, 2], tf.int32, "sizes"),
        ]
        self.fit = tf.function(lambda batch: self.kind.fit(batch), input_signature=[self.kind.spec()], autograph=False)
        self.answer = tf.function(self._answer, input_signature=self._answer_specs, autograph=False)

    def calibrate(self, calibration: Calibration) -> None:
        for name, value in calibration.items():
            self.calibration[name].assign(value)

    def write(self, folder: Path) -> None:
        # Other routes to a SavedModel load in Python, then miss variables in TensorFlow Serving.
        archive = keras.export.ExportArchive()  # it keeps the variables that the endpoints use, and no others
        for name, (function, spec) in self.kind.endpoints(self.fit, lambda *pair: dict(self.answer(*pair))).items():
            archive.add_endpoint(name, tf.function(function, input_signature=[spec], autograph=False))
        archive.add_endpoint("fit", self.fit)
        archive.add_endpoint("answer", self.answer)
        archive.write_out(str(folder), verbose=False)

    def _answer(self, canvases: tf.Tensor, sizes: tf.Tensor) -> Outputs:
        with tf.control_dependencies([tf.debugging.Assert(tf.size(sizes) > 0, ["The batch holds no image."])]):
            canvases = tf.identity(canvases)
        return self.method.answer(self._network(canvases), sizes, self.calibration)
