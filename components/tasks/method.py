"""What the training loop and the export may ask of a method."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from components.data.examples import Example
from components.ops.canvas import Canvas
from components.tasks.task import CLASS_OUTPUTS, Plan
from components.transforms.apply import View

Losses = dict[str, tuple[tf.Tensor, tf.Tensor]]  # name -> (sum, count); replicas add both before dividing
Canvases = Callable[[Sequence[Example]], Iterator[np.ndarray]]  # batches of the examples, not augmented


@dataclass(frozen=True)
class Defaults:
    """The recipe for what `train` leaves open. The learning rate is Adam's."""

    epochs: float
    batch_size: int
    learning_rate: float
    weight_decay: float


@dataclass(frozen=True)
class Phase:
    """A share of the steps, with a schedule and an optimizer of its own."""

    name: str
    share: float
    rates: dict[str, float]  # layer -> factor on the learning rate; a layer that is not here is frozen


class Method(ABC):
    """A method owns how batches are drawn, the network, its losses and the way from its outputs to an answer."""

    def __init__(self, plan: Plan, letterbox: bool) -> None:
        self.plan = plan
        self.canvas = Canvas(*plan.input_size, letterbox)
        self.numbers = {name: number for number, name in enumerate(plan.classes)}

    @abstractmethod
    def build(self, weights: str) -> keras.Model:
        """The untrained network, from float RGB in 0..255."""

    def output_names(self) -> Sequence[Hashable]:
        """What each channel of the network's outputs means, so that a warm start can match them."""
        return self.plan.classes

    @abstractmethod
    def defaults(self, examples: Sequence[Example], device: str) -> Defaults: ...

    @abstractmethod
    def phases(self, model: keras.Model, examples: Sequence[Example], device: str) -> list[Phase]: ...

    def initialise(self, model: keras.Model, examples: Sequence[Example], canvases: Canvases) -> bool:
        """Set weights straight from the data, before the first step. True if the model is then worth validating."""
        return bool(self.plan.inherited)

    def epoch(self, examples: Sequence[Example], generator: np.random.Generator) -> np.ndarray:
        """The numbers of the examples that one epoch shows, in order; as many as there are examples."""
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
