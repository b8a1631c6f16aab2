"""The one way from an input to the prediction, which both evaluation and the export take."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from convpipe.components.data.examples import content_id
from convpipe.components.export.graph_backend import GraphBackend, batched
from convpipe.components.inference.manifest import LOCATOR_FILE
from convpipe.components.models.fusion import at_least, folded
from convpipe.components.runtime.startup import least_batch
from convpipe.components.tasks import task_named
from convpipe.components.tasks.base.network import Tensors, with_class_names
from convpipe.components.tasks.base.prediction import Calibration
from convpipe.components.tasks.base.spec import ModelSpec

ImageAt = Callable[[tf.Tensor], tf.Tensor]  # decodes the input of that number in the batch
MOST_REMEMBERED = 2**28  # bytes


class ServingGraph:
    """`fit` puts inputs of one size on the canvas; `answer` takes a batch of canvases with their original sizes.

    `scan` takes one image that needs several passes.
    """

    def __init__(self, model: keras.Model, spec: ModelSpec, calibration: Calibration, plain: bool = False) -> None:
        """A `plain` graph has Keras's stock layers, none of them fused."""
        task = task_named(spec.task)
        self.model, self.network, self.modality = model, task.network(spec), task.preprocessor.serving_modality(spec)
        self.multi_pass, self.locator = task.preprocessor.multi_pass(spec), self.network.locator()
        self.calibration = {name: tf.Variable(value, trainable=False) for name, value in calibration.items()}
        self.least_batch = tf.Variable(least_batch(), trainable=False)
        prepare = partial(at_least if plain else folded, least=self.least_batch)
        self.forward = self.network.serving_forward(model, prepare)
        self.answer_specs = [
            tf.TensorSpec([None, *self.modality.canvas_shape], name="canvases"),
            tf.TensorSpec([None, 2], tf.int32, "sizes"),
        ]
        self.fit = tf.function(
            lambda batch: self.modality.fit(batch), input_signature=[self.modality.input_spec()], autograph=False
        )
        # Tracing takes seconds: a plain graph runs too few times for that, and only several passes share the network.
        traced = partial(tf.function, input_signature=self.answer_specs, autograph=False)
        self._numbers = traced(self._answer) if self.multi_pass else self._answer
        self.answer = self._named_answer if plain else traced(self._named_answer)
        self._locator = prepare(self.locator) if self.locator else None
        one_image = [tf.TensorSpec([None, None, 3], tf.uint8, "image")]
        self._passes = tf.function(self._run_passes, input_signature=one_image, autograph=False)
        self.scan = tf.function(lambda image: self._named(self._passes(image)), one_image, autograph=False)

    def calibrate(self, calibration: Calibration) -> None:
        for name, value in calibration.items():
            self.calibration[name].assign(value)

    def write(self, folder: Path) -> None:
        # Other routes to a SavedModel load in Python, then miss variables in TensorFlow Serving.
        archive = keras.export.ExportArchive()  # it keeps the variables that the endpoints use, and no others
        for name, (function, spec) in self.modality.endpoints(self.fit, self._predict).items():
            archive.add_endpoint(name, tf.function(function, input_signature=[spec], autograph=False))
        for name in ("fit", "answer", "scan")[: 3 if self.multi_pass else 2]:
            archive.add_endpoint(name, getattr(self, name))
        archive.add_variable_collection("least_batch", [self.least_batch])
        self.least_batch.assign(2)  # it may be served on any machine
        archive.write_out(str(folder), verbose=False)
        self.least_batch.assign(least_batch())
        if self.locator:
            self.locator.save(folder / LOCATOR_FILE)

    def postprocess(self, outputs: Any, sizes: tf.Tensor) -> Tensors:
        return self._named(self.network.postprocess(self.model, outputs, sizes, self.calibration))

    def _named(self, numbers: Tensors) -> Tensors:
        return with_class_names(numbers, self.network.spec.classes)

    def _named_answer(self, canvases: tf.Tensor, sizes: tf.Tensor) -> Tensors:
        return self._named(self._numbers(tf.convert_to_tensor(canvases), tf.convert_to_tensor(sizes)))

    def _answer(self, canvases: tf.Tensor, sizes: tf.Tensor) -> Tensors:
        with tf.control_dependencies([_require_any(sizes)]):
            canvases = tf.identity(canvases)
        return self.network.postprocess(self.model, self.forward(canvases), sizes, self.calibration)

    def _run_passes(self, image: tf.Tensor) -> Tensors:
        assert self.multi_pass
        locate = partial(self.network.locate, self._locator)
        return self.multi_pass.run(GraphBackend(image, self.modality, self.calibration, self._numbers, locate))

    def _predict(self, canvases: tf.Tensor, sizes: tf.Tensor, image_at: ImageAt | None = None) -> Tensors:
        multi_pass = self.multi_pass
        if multi_pass is None or image_at is None:
            return dict(self.answer(canvases, sizes))
        first = {} if multi_pass.is_always else self._numbers(canvases, sizes)

        def one(number: tf.Tensor) -> Tensors:
            if multi_pass.is_always:
                return dict(self._passes(image_at(number)))
            return tf.cond(
                multi_pass.applies(sizes[number, 0], sizes[number, 1]),
                lambda: self._passes(image_at(number)),
                lambda: {name: batch[number] for name, batch in first.items()},
            )

        with tf.control_dependencies([_require_any(sizes)]):
            count = tf.shape(tf.identity(sizes))[0]
        return self._named(batched(multi_pass, one, count, self._passes.get_concrete_function().structured_outputs))


def _require_any(sizes: tf.Tensor) -> tf.Operation:
    return tf.debugging.Assert(tf.size(sizes) > 0, ["The batch holds no image."])


class RememberingGraph:
    """The serving graph, but a batch goes through the network only once, however the calibration changes."""

    def __init__(self, graph: ServingGraph) -> None:
        self.fit, self.scan, self._outputs, self._bytes = graph.fit, graph.scan, dict[str, Any](), 0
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
