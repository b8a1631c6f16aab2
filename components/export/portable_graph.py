"""The parts of an export that other runtimes can run: from canvases to their outputs, without strings."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from convpipe.components.modalities.base import Modality
from convpipe.components.models.fusion import fuse_layers
from convpipe.components.tasks.base.network import Network
from convpipe.components.tasks.base.prediction import Calibration

DECODING = "decoding"  # the scope of all that follows the network, which int8 would ruin
Samples = Sequence[dict[str, np.ndarray]] | None  # inputs, from which int8 takes its ranges


@dataclass(frozen=True)
class PortableGraph:
    model: keras.Model
    function: Any
    specs: list[tf.TensorSpec]

    @classmethod
    def of(
        cls, model: keras.Model, network: Network, modality: Modality, calibration: Calibration, batch: int | None
    ) -> "PortableGraph":
        forward = network.serving_forward(model, fuse_layers)
        specs = [
            tf.TensorSpec([batch, *modality.canvas_shape], name="canvas"),
            tf.TensorSpec([batch, 2], tf.int32, "size"),
        ]

        def predict(canvas: tf.Tensor, size: tf.Tensor) -> dict[str, tf.Tensor]:
            outputs = forward(canvas)
            with tf.name_scope(DECODING):
                return network.postprocess(model, outputs, size, calibration)

        return cls(model, tf.function(predict, input_signature=specs, autograph=False), specs)

    @classmethod
    def of_locator(cls, model: keras.Model, network: Network) -> "PortableGraph":
        specs = [tf.TensorSpec([1, None, None, 3], name="images")]
        return cls(
            model, tf.function(lambda images: {"found": network.locate(model, images)}, specs, autograph=False), specs
        )
