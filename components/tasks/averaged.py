"""A task whose every metric is a mean over its examples."""

from abc import abstractmethod

import numpy as np

from components.metrics.comparison import Figure, Scorecard
from components.metrics.intervals import bootstrap
from components.tasks.task import Metrics, Outcome, Task

Values = dict[str, np.ma.MaskedArray]  # by metric, one for each example; masked where it has no say


class AveragedTask(Task):
    @abstractmethod
    def values(self, outcome: Outcome) -> Values: ...

    def measure(self, outcome: Outcome) -> Metrics:
        return _means(self.values(outcome), slice(None))

    def intervals(self, outcome: Outcome) -> dict[str, tuple[float, float]]:
        values = self.values(outcome)
        return bootstrap(lambda chosen: _means(values, chosen), len(outcome.examples))

    def compared(self, outcome: Outcome, classes: list[str]) -> dict[Figure, np.ma.MaskedArray]:
        """What the gate compares: values from 0 to 1, of which more is better."""
        values = self.values(outcome)
        return {Figure(name): values[name] for name in self.figures if name in values}

    def scorecard(self, outcome: Outcome, classes: list[str]) -> Scorecard:
        compared = {figure: own for figure, own in self.compared(outcome, classes).items() if own.count()}
        values = np.ma.stack(list(compared.values())).astype(float)
        totals, counted = np.ma.filled(values, 0), ~np.ma.getmaskarray(values)

        def measure(times: np.ndarray) -> np.ndarray:
            with np.errstate(invalid="ignore"):
                return np.asarray(totals @ times / (counted @ times))

        return Scorecard(values.shape[1], {figure: int(own.count()) for figure, own in compared.items()}, measure)


def _means(values: Values, chosen: np.ndarray | slice) -> Metrics:
    counted = {name: own[chosen].compressed() for name, own in values.items()}
    return {name: float(own.mean()) for name, own in counted.items() if len(own)}
