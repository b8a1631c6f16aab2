"""A method's network: its head, and the way from canvases to the export's outputs."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import cached_property
from typing import Any, ClassVar

import keras
import tensorflow as tf

from convpipe.components.modalities.base import Modality
from convpipe.components.models.assembly import BackboneSpec, assemble
from convpipe.components.models.blocks import Features
from convpipe.components.models.fusion import fused
from convpipe.components.ops.canvas import Canvas
from convpipe.components.tasks.base.prediction import CLASS_OUTPUTS, Calibration
from convpipe.components.tasks.base.spec import ModelSpec

Tensors = dict[str, tf.Tensor]
Prepare = Callable[[keras.Model], Callable[..., Any]]  # makes a Keras model quick, or fit for another runtime


class Network(ABC):
    """It holds no weights: they are in the Keras model that `build` gives and that the other methods are passed."""

    gives_logits: ClassVar[bool] = False  # its first output has one logit for each class
    has_vector_head: ClassVar[bool] = False  # its head is one dense layer on the backbone's vector
    needs_grid: ClassVar[bool] = False  # its head needs feature maps at exact strides

    def __init__(self, spec: ModelSpec, modality: Modality) -> None:
        self.spec, self.modality = spec, modality

    @cached_property
    def canvas(self) -> Canvas:
        return Canvas(self.spec.input_size[0], self.spec.input_size[1], self.modality.letterbox)

    def build(self, backbone: BackboneSpec) -> keras.Model:
        """The untrained model, from float canvases to the outputs of `head`."""
        return assemble(backbone, self.head, self.needs_grid)

    @abstractmethod
    def head(self, features: Features) -> Any:
        """Keras layers on the backbone's features. Gives a tensor, or a list of them."""

    def output_names(self, layer: str) -> Sequence[Hashable] | None:
        """What each channel of an output layer means, so that a warm start can match them. None: they never change."""
        return None

    def known_calibration(self, model: keras.Model) -> Calibration:
        """What was measured elsewhere for these very weights, if they are still the pretrained ones."""
        return {}

    def locator(self) -> keras.Model | None:
        """A second, fixed model that finds what this one is to look at, for a `MultiPass`."""
        return None

    def locate(self, locator: Any, images: tf.Tensor) -> tf.Tensor:
        """Rows of what the `locator` finds in a batch of one image of any size."""
        raise NotImplementedError

    def preprocess(self, canvases: Any) -> Any:
        """Apply the config's `preprocess` filters."""
        # The export resizes in floats and training in bytes. A filter with a threshold would show that, so both round.
        canvases = tf.round(tf.cast(canvases, tf.float32)) if self.spec.preprocess else canvases
        for step in self.spec.preprocess:
            canvases = step(canvases)
        return canvases

    def forward(self, model: keras.Model, prepare: Prepare = fused) -> Callable[..., Any]:
        """A function from float canvases, and perhaps `training`, to the model's outputs."""
        prepared = prepare(model)
        return lambda canvases, training=False: prepared(self.preprocess(canvases), training=training)

    def serving_forward(self, model: keras.Model, prepare: Prepare = fused) -> Callable[..., Any]:
        """As `forward`, for evaluation and the exports, whose `postprocess` may need more than the losses do."""
        return self.forward(model, prepare)

    @abstractmethod
    def postprocess(
        self, model: keras.Model, outputs: Any, sizes: tf.Tensor, calibration: Mapping[str, Any]
    ) -> Tensors:
        """The export's outputs as numbers, one row an input. `sizes` is [batch, 2]: the originals' heights and widths.

        Those in `CLASS_OUTPUTS` hold class numbers, and -1 for none.
        """


def with_class_names(outputs: Tensors, classes: list[str]) -> Tensors:
    return {name: tf.gather(["", *classes], x + 1) if name in CLASS_OUTPUTS else x for name, x in outputs.items()}


def to_original(points: tf.Tensor, sizes: tf.Tensor, canvas: Canvas) -> tf.Tensor:
    """[batch, K, 2] points on the canvas as pixels of the originals, whose heights and widths are `sizes`."""
    extents = tf.stack(canvas.extent(sizes[:, 0], sizes[:, 1])[::-1], axis=1)
    return points * (tf.cast(sizes[:, ::-1], tf.float32) / tf.cast(extents, tf.float32))[:, None]
