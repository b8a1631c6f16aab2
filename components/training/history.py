"""What a training went through, as its artifact records it. Reading it needs no TensorFlow."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Annotated, Any

from pydantic import Field

from convpipe.components.metrics.values import Metrics

HISTORY = "history.json"
Curve = tuple[list[int], list[float]]  # steps, and the value at each
OnValidation = Callable[[float, Metrics], None]  # gets the share of the steps that are done, and the metrics


@dataclass(frozen=True)
class ValidationResult:
    step: int
    losses: dict[str, float]  # the training losses since the validation before
    metrics: Metrics


@dataclass(frozen=True)
class History:
    recipe: dict[str, Any]
    steps: int
    validations: Annotated[list[ValidationResult], Field(alias="checks")] = field(default_factory=list)
    best: ValidationResult | None = None
    is_head_only: bool = False

    @property
    def is_frozen(self) -> bool:
        """The backbone ends as it began."""
        return self.is_head_only or not self.steps

    def metric_curve(self, name: str) -> Curve:
        own = [one for one in self.validations if name in one.metrics]
        return [one.step for one in own], [one.metrics[name] for one in own]

    def loss_curve(self, name: str | None = None) -> Curve:
        """Of one loss, or of their sum."""
        own = [one for one in self.validations if one.losses]
        return [one.step for one in own], [one.losses[name] if name else sum(one.losses.values()) for one in own]
