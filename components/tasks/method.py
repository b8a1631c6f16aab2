"""What the training loop and the export may ask of a method."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import keras
import numpy as np
import tensorflow as tf

from components.data.examples import Example
from components.data.packs import Packs
from components.figures.blocks import Block
from components.inputs import KINDS
from components.inputs.kind import Kind
from components.models.assembly import Blueprint
from components.models.fusion import fused
from components.models.settings import ModelSettings
from components.ops.canvas import Canvas
from components.tasks.task import CLASS_OUTPUTS, Answer, Outcome, Plan
from components.transforms.base import View

Losses = dict[str, tuple[tf.Tensor, tf.Tensor]]  # name -> (sum, count); replicas add both before dividing
Prepare = Callable[[keras.Model], Callable[..., Any]]
HeadInputs = Callable[[Sequence[Example]], list[np.ndarray]]  # what the backbone gives the head, not augmented


@dataclass(frozen=True)
class Defaults:
    """The recipe for what `train` leaves open. The learning rate is Adam's."""

    epochs: float
    batch_size: int
    learning_rate: float
    weight_decay: float
    augment_until: float = 1  # the share of the steps for which the default augmentation is on
    head_rate: float = 1  # with pretrained weights: the factors on the rate,
    backbone_rate: float = 0.1
    frozen_stride: int = 16  # and, on a CPU, the finest maps whose layers train


class Method(ABC):
    """A method owns how batches are drawn, the network, its losses and the way from its outputs to an answer."""

    gives_logits: ClassVar[bool] = False  # its first output is one for each class
    trains_on_features: ClassVar[bool] = True  # its head alone can run, on what a frozen backbone gave earlier
    model: keras.Model  # set by whoever calls `losses` or `decide`, for a method that runs some of its layers itself

    def __init__(self, plan: Plan, letterbox: bool) -> None:
        self.plan = plan
        self.kind = KINDS[plan.kind](plan.input_size, plan.channels, letterbox)
        self.numbers = {name: number for number, name in enumerate(plan.classes)}

    @cached_property
    def served_kind(self) -> Kind:
        """How the export takes its inputs."""
        return self.kind

    @cached_property
    def canvas(self) -> Canvas:
        return Canvas(self.plan.input_size[0], self.plan.input_size[1], self.kind.letterbox)

    def to_original(self, points: tf.Tensor, sizes: tf.Tensor) -> tf.Tensor:
        """[N, K, 2] places on the canvas as pixels of the originals, whose heights and widths are `sizes`."""
        extents = tf.stack(self.canvas.extent(sizes[:, 0], sizes[:, 1])[::-1], axis=1)
        return points * (tf.cast(sizes[:, ::-1], tf.float32) / tf.cast(extents, tf.float32))[:, None]

    def blueprint(self, settings: ModelSettings, weights: str) -> Blueprint:
        """The settings say where a function of the user's lies, which is no part of a plan."""
        plan = self.plan
        name = settings.network if settings.network and ":" in settings.network else plan.backbone
        return Blueprint(name, self.kind.shape, weights, len(plan.classes), plan.grey, plan.layers, plan.statistics)

    @abstractmethod
    def build(self, blueprint: Blueprint) -> keras.Model:
        """The untrained network, from float canvases."""

    def preprocessed(self, canvases: Any) -> Any:
        """The export resizes in floats and training in bytes. A threshold would show that, so both are rounded."""
        canvases = tf.round(tf.cast(canvases, tf.float32)) if self.plan.preprocess else canvases
        for step in self.plan.preprocess:
            canvases = step(canvases)
        return canvases

    def network(self, model: keras.Model, prepare: Prepare = fused) -> Callable[..., Any]:
        """From float canvases to the outputs. `prepare` makes a Keras model quick, or fit for another runtime."""
        prepared = prepare(model)
        return lambda canvases, training=False: prepared(self.preprocessed(canvases), training=training)

    def output_names(self, layer: str) -> Sequence[Hashable] | None:
        """What each channel of an output layer means, so that a warm start can match them. None: they never change."""
        return self.plan.classes

    @abstractmethod
    def defaults(self, examples: Sequence[Example], device: str) -> Defaults: ...

    def usual_epochs(self, examples: int, device: str, scale: float, most: float, unlearnt: float = 2) -> float:
        """Larger sets get more steps, but fewer epochs. `unlearnt` is the factor for a start from random weights."""
        epochs = float(np.clip(scale / examples**0.5, 5, most))
        return epochs * (1 if self.plan.pretrained else unlearnt) * (5 if device == "gpu" else 1)

    def least_batch(self) -> int:
        """More than 1 for a method that compares the examples of a batch."""
        return 1

    def initialise(self, model: keras.Model, examples: Sequence[Example], features: HeadInputs) -> bool:
        """Set weights straight from the data, before the first step. True if the model is then worth validating."""
        return bool(self.plan.inherited)

    def epoch(self, examples: Sequence[Example], generator: np.random.Generator) -> np.ndarray:
        """The numbers of the examples that one epoch shows, in order. All epochs are equally long."""
        return generator.permutation(len(examples))

    @abstractmethod
    def targets(self, examples: Sequence[Example], views: Sequence[View]) -> dict[str, np.ndarray]:
        """What `losses` needs for a batch, with one row an example."""

    @abstractmethod
    def losses(self, outputs: Any, targets: dict[str, tf.Tensor]) -> Losses: ...

    @abstractmethod
    def decide(self, outputs: Any, sizes: tf.Tensor, calibration: dict[str, Any]) -> dict[str, tf.Tensor]:
        """The export's outputs as numbers, one row an image. `sizes` is the [N, 2] heights and widths of the originals.

        Those in `CLASS_OUTPUTS` hold the numbers of classes, and -1 for none.
        """

    def judged(self, answer: Answer, values: np.ndarray) -> Answer:
        """What the task's metrics need of the answer to that input."""
        return answer

    def explain(self, model: keras.Model, outcome: Outcome, packs: Packs) -> list[Block]:
        """The report's pictures that need the network itself."""
        return []

    def answer(self, outputs: Any, sizes: tf.Tensor, calibration: dict[str, Any]) -> dict[str, tf.Tensor]:
        """As `decide`, with the names of the classes."""
        return {
            name: tf.gather(["", *self.plan.classes], tensor + 1) if name in CLASS_OUTPUTS else tensor
            for name, tensor in self.decide(outputs, sizes, calibration).items()
        }


def rows(batch: dict[str, tf.Tensor]) -> list[dict[str, Any]]:
    """A batch of outputs as one answer an image."""
    arrays = {name: tensor.numpy() for name, tensor in batch.items()}
    return [dict(zip(arrays, values, strict=True)) for values in zip(*arrays.values(), strict=True)]
