"""How a method's network is trained."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, TypeVar

import keras
import numpy as np
import tensorflow as tf

from convpipe.components.data.examples import Example, Index
from convpipe.components.tasks.base.cross_validation import CrossValidation
from convpipe.components.tasks.base.features import VectorFeatures
from convpipe.components.tasks.base.network import Network, Tensors
from convpipe.components.tasks.base.spec import ModelSpec
from convpipe.components.transforms.base import View

N = TypeVar("N", bound=Network)
Losses = dict[str, tuple[tf.Tensor, tf.Tensor]]  # name -> (sum, count); replicas add both before dividing
HeadInputs = Callable[[Sequence[Example]], list[np.ndarray]]  # what the backbone gives the head, not augmented


@dataclass(frozen=True)
class DefaultRecipe:
    """The values for what the config's `train` section leaves open. The learning rate is Adam's."""

    epochs: float
    batch_size: int
    learning_rate: float
    weight_decay: float
    augment_until: float = 1  # the share of the steps for which the default augmentation is on
    optimizer: str = "adamw"
    # The rest apply to pretrained weights only.
    head_rate: float = 1  # a factor on the learning rate
    backbone_rate: float = 0.1  # likewise
    frozen_stride: int = 16  # on a CPU, blocks with a finer stride stay frozen
    trains_gates: bool = True  # squeeze-and-excite has many weights, which an optimizer like Muon pays for
    trains_head_only: bool = False  # unless the config gives a budget, or says what to freeze


class Objective(ABC, Generic[N]):
    trains_on_features: ClassVar[bool] = True  # the head can train alone, on cached features of a frozen backbone
    min_batch_size = 1  # more, where the loss compares the examples of a batch

    def __init__(self, network: N) -> None:
        self.network, self.spec = network, network.spec

    @abstractmethod
    def recipe(self, examples: Sequence[Example], device: str) -> DefaultRecipe: ...

    def initialise(self, model: keras.Model, examples: Sequence[Example], features: HeadInputs) -> bool:
        """Set weights straight from the data, before the first step. True if the model is then worth validating."""
        return bool(self.spec.inherited)

    def refit(self, model: keras.Model, index: Index, vectors: VectorFeatures) -> CrossValidation | None:
        """Where no step was taken, fit the head as well as it can be. It may use the splits in `index.drawn`."""
        return None

    def cross_validate(self, examples: Sequence[Example], vectors: VectorFeatures) -> CrossValidation | None:
        """Out-of-fold logits from the backbone's vectors, for the search for label errors."""
        return None

    def epoch_order(self, examples: Sequence[Example], generator: np.random.Generator) -> np.ndarray:
        """The numbers of the examples that one epoch shows, in order. All epochs are equally long."""
        return generator.permutation(len(examples))

    @abstractmethod
    def targets(self, examples: Sequence[Example], views: Sequence[View]) -> dict[str, np.ndarray]:
        """What `losses` needs for a batch, with one row an example."""

    @abstractmethod
    def losses(self, model: keras.Model, outputs: Any, targets: Tensors) -> Losses: ...


def default_epochs(
    spec: ModelSpec, examples: int, device: str, scale: float, most: float, from_scratch: float = 2
) -> float:
    """Larger sets get more steps, but fewer epochs. `from_scratch` is the factor for a start from random weights."""
    epochs = float(np.clip(scale / examples**0.5, 5, most))
    return epochs * (1 if spec.pretrained else from_scratch) * (5 if device == "gpu" else 1)
