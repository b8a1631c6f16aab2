"""The record of a search's trials, and the rule that stops a hopeless one."""

from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from convpipe.components.metrics.values import Metrics
from convpipe.pipeline.tuning.space import Point

PATIENCE = 0.3  # the share of its steps that every trial gets
MARGIN = 0.1  # of the best trial's score; it shrinks to 0 as a trial nears its end


@dataclass
class Trial:
    number: int
    point: Point
    settings: dict[str, Any]  # what it changes in the config
    run: str = ""
    status: Literal["done", "pruned", "failed"] = "done"
    value: float | None = None  # of the metric that picks checkpoints; a pruned trial's last
    validation_metrics: Metrics | None = None
    message: str | None = None
    seconds: float = 0
    curve: list[tuple[float, float]] = field(default_factory=list)  # the value by the share of the steps


@dataclass
class Study:
    """The first trial is the config as it stands."""

    sign: int  # -1 if a lower value is better
    trials: list[Trial] = field(default_factory=list)
    format_version: int = 1

    @property
    def best(self) -> Trial:
        """Of equals, the earliest."""
        return max((one for one in self.trials if one.status == "done"), key=lambda one: self.sign * (one.value or 0))

    @property
    def seconds(self) -> float:
        return sum(one.seconds for one in self.trials)

    def is_hopeless(self, progress: float, value: float) -> bool:
        """It is clearly behind where the best trial was at the same share of its steps."""
        if not (PATIENCE <= progress < 1 and (curve := self.best.curve)) or progress < curve[0][0]:
            return False
        expected = float(np.interp(progress, [at for at, _ in curve], [own for _, own in curve]))
        return self.sign * (expected - value) > MARGIN * (1 - progress) * abs(expected)
