"""How good a model's predictions are."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Generic, Self, TypeVar

import numpy as np

from convpipe.components.data.examples import Example
from convpipe.components.metrics.comparison import Scorecard
from convpipe.components.metrics.values import ClassMetrics, Metrics
from convpipe.components.tasks.base.prediction import Calibration, Outputs, Prediction
from convpipe.components.tasks.base.spec import ModelSpec

P = TypeVar("P", bound=Prediction)
Scorer = Callable[[Outputs, np.ndarray], Outputs]


@dataclass(frozen=True)
class EvalSet(Generic[P]):
    """Labelled examples with a model's predictions for them."""

    examples: Sequence[Example]
    predictions: Sequence[P]
    classes: list[str]
    calibration: Calibration

    @property
    def noun(self) -> str:
        """What an example is: "image", "signal" or "volume"."""
        return self.examples[0].record.modality

    def subset(self, numbers: Sequence[int]) -> Self:
        examples, predictions = [self.examples[n] for n in numbers], [self.predictions[n] for n in numbers]
        return replace(self, examples=examples, predictions=predictions)


@dataclass(frozen=True)
class MetricSet:
    """The names of a task's metrics."""

    headline: tuple[str, ...]  # for the terminal, the curves and the top of the report
    monitor: str  # it picks the checkpoint
    higher_is_better: tuple[str, ...] = ()  # `push.min` may name these
    lower_is_better: tuple[str, ...] = ()  # `push.max` may name these
    by_class: tuple[str, ...] = ()  # `push.min` may name these for a class
    optional: tuple[str, ...] = ()  # printed after the headline if a setting asked for them
    ranks_classes: str | None = None  # the one of `by_class` that tells which classes are weak
    meanings: Mapping[str, str] = field(default_factory=dict)  # for the report, each in a few words

    def signed(self, name: str, value: float) -> float:
        """The value with the sign that makes more better."""
        return -value if name in self.lower_is_better else value


class Evaluator(ABC, Generic[P]):
    metrics: ClassVar[MetricSet]

    @abstractmethod
    def measure(self, eval_set: EvalSet[P]) -> Metrics: ...

    def by_class(self, eval_set: EvalSet[P]) -> ClassMetrics:
        """`metrics.by_class`, for the classes that the examples have."""
        return {}

    @abstractmethod
    def intervals(self, eval_set: EvalSet[P]) -> dict[str, tuple[float, float]]:
        """95% confidence intervals, by metric."""

    @abstractmethod
    def scorecard(self, eval_set: EvalSet[P], classes: list[str]) -> Scorecard:
        """What the gate compares, as if there were only these classes. The model need not know them all."""

    def mixtures(self, before: EvalSet[P], after: EvalSet[P]) -> list[str]:
        """Of the classes that only the later model has, those that are just a mixture of the earlier one's."""
        return []

    def are_comparable(self, first: ModelSpec, second: ModelSpec) -> bool:
        """Whether the monitored metric means the same for both."""
        return True

    def rank(self, metrics: Metrics) -> list[float]:
        """Of two checkpoints, the one with the greater list is kept."""
        return [self.metrics.signed(self.metrics.monitor, metrics[self.metrics.monitor])]

    def check_training(self, metrics: Metrics) -> None:
        """Raise ConvpipeError if these validation metrics, from the second half of a training, show that it failed."""
        return

    def default_calibration(self, classes: list[str]) -> Calibration:
        return {}

    def calibrate(self, eval_set: EvalSet[P], training: Sequence[Example], settings: Any) -> Calibration:
        """Choose the calibration from the validation split. `settings` is the config's `evaluate` section."""
        return eval_set.calibration

    def fit_to_features(self, training: np.ndarray, validation: np.ndarray | None, folds: np.ndarray) -> Calibration:
        """Where the network `has_vector_head`, from those vectors. Each name starts with FROM_FEATURES.

        Without `validation`, the `folds` of the training vectors take its place.
        """
        return {}

    def scorer(self, spec: ModelSpec) -> Scorer | None:
        """For metrics that need the input itself: a function from the outputs and the input to what is kept of both."""
        return None
