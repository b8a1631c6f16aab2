"""An evaluator whose every metric is a mean over the examples."""

from abc import abstractmethod

import numpy as np

from convpipe.components.metrics.comparison import MetricKey, Scorecard
from convpipe.components.metrics.intervals import bootstrap
from convpipe.components.metrics.values import Metrics
from convpipe.components.tasks.base.evaluator import EvalSet, Evaluator, P

Values = dict[str, np.ma.MaskedArray]  # by metric, one for each example; masked where the example does not count


class AveragedEvaluator(Evaluator[P]):
    @abstractmethod
    def values(self, eval_set: EvalSet[P]) -> Values: ...

    def measure(self, eval_set: EvalSet[P]) -> Metrics:
        return _means(self.values(eval_set), slice(None))

    def intervals(self, eval_set: EvalSet[P]) -> dict[str, tuple[float, float]]:
        values = self.values(eval_set)
        return bootstrap(lambda chosen: _means(values, chosen), len(eval_set.examples))

    def compared(self, eval_set: EvalSet[P], classes: list[str]) -> dict[MetricKey, np.ma.MaskedArray]:
        """What the gate compares: values from 0 to 1, of which more is better."""
        values = self.values(eval_set)
        return {MetricKey(name): values[name] for name in self.metrics.higher_is_better if name in values}

    def scorecard(self, eval_set: EvalSet[P], classes: list[str]) -> Scorecard:
        compared = {figure: own for figure, own in self.compared(eval_set, classes).items() if own.count()}
        if not compared:
            return Scorecard(len(eval_set.examples), {}, lambda times: np.zeros(0))
        values = np.ma.stack(list(compared.values())).astype(float)
        totals, counted = np.ma.filled(values, 0), ~np.ma.getmaskarray(values)

        def measure(times: np.ndarray) -> np.ndarray:
            with np.errstate(invalid="ignore"):
                return np.asarray(totals @ times / (counted @ times))

        return Scorecard(values.shape[1], {figure: int(own.count()) for figure, own in compared.items()}, measure)


def _means(values: Values, chosen: np.ndarray | slice) -> Metrics:
    counted = {name: own[chosen].compressed() for name, own in values.items()}
    return {name: float(own.mean()) for name, own in counted.items() if len(own)}
