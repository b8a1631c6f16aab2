"""The one way from an image to the answer, which both evaluation and the export take."""

from pathlib import Path

import keras
import tensorflow as tf

from components.models.fusion import fused
from components.ops import graph_decoding
from components.ops.canvas import PADDING
from components.tasks.method import Method
from components.tasks.task import Calibration

Outputs = dict[str, tf.Tensor]
PIXELS = tf.TensorSpec([None, None, None, 3], tf.uint8, "images")


class ServingGraph:
    """`fit` puts images of one size on the canvas; `answer` takes a batch of canvases with their original sizes."""

    def __init__(self, model: keras.Model, method: Method, calibration: Calibration) -> None:
        self.model, self.method, self.canvas = model, method, method.canvas
        self.calibration = {name: tf.Variable(value, trainable=False) for name, value in calibration.items()}
        self._network = fused(model)
        self._canvas_spec = tf.TensorSpec([self.canvas.height, self.canvas.width, 3])
        self._answer_specs = [
            tf.TensorSpec(model.input.shape, name="canvases"),
            tf.TensorSpec([None, 2], tf.int32, "sizes"),
        ]
        self.fit = tf.function(self._fit, input_signature=[PIXELS], autograph=False)
        self.answer = tf.function(self._answer, input_signature=self._answer_specs, autograph=False)

    def calibrate(self, calibration: Calibration) -> None:
        for name, value in calibration.items():
            self.calibration[name].assign(value)

    def write(self, folder: Path) -> None:
        # Other routes to a SavedModel load in Python, then miss variables in TensorFlow Serving.
        archive = keras.export.ExportArchive()
        archive.track(self.model)
        archive.add_endpoint("serving_default", self._from_bytes, [tf.TensorSpec([None], tf.string, "image_bytes")])
        archive.add_endpoint("serving_pixels", self._from_pixels, [PIXELS])
        archive.add_endpoint("fit", self.fit)
        archive.add_endpoint("answer", self.answer)
        archive.write_out(str(folder), verbose=False)

    def _fit(self, images: tf.Tensor) -> tf.Tensor:
        height, width = self.canvas.extent(tf.shape(images)[1], tf.shape(images)[2])
        resized = tf.image.resize(images, [height, width], antialias=True)  # Pillow's BILINEAR
        margins = [[0, 0], [0, self.canvas.height - height], [0, self.canvas.width - width], [0, 0]]
        return tf.ensure_shape(tf.pad(resized, margins, constant_values=PADDING), self._answer_specs[0].shape)

    def _answer(self, canvases: tf.Tensor, sizes: tf.Tensor) -> Outputs:
        with tf.control_dependencies([tf.debugging.Assert(tf.size(sizes) > 0, ["The batch holds no image."])]):
            canvases = tf.identity(canvases)
        return self.method.answer(self._network(canvases), sizes, self.calibration)

    @tf.autograph.experimental.do_not_convert
    def _from_pixels(self, images: tf.Tensor) -> Outputs:
        shape = tf.shape(images)
        return dict(self.answer(self.fit(images), tf.tile(shape[None, 1:3], [shape[0], 1])))

    @tf.autograph.experimental.do_not_convert
    def _from_bytes(self, image_bytes: tf.Tensor) -> Outputs:
        def prepare(data: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            image = graph_decoding.decode(data)
            return self.fit(image[None])[0], tf.shape(image)[:2]

        signature = self._canvas_spec, tf.TensorSpec([2], tf.int32)
        return dict(self.answer(*tf.map_fn(prepare, image_bytes, fn_output_signature=signature, parallel_iterations=4)))
