"""Whether one model is worse than another beyond noise, by a paired bootstrap over the same examples."""

from collections.abc import Callable
from dataclasses import dataclass
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

DRAWS = 300  # they estimate a spread, not a far tail
# A version that was lucky on the test images stays in service for longer, so equal models meet such ones most.
RISK = 0.01  # of refusing an equal model on one overall figure of one comparison


class MetricKey(NamedTuple):
    metric: str
    of_class: str | None = None

    def __str__(self) -> str:
        return self.metric if self.of_class is None else f"{self.metric} of '{self.of_class}'"


@dataclass(frozen=True)
class Scorecard:
    """A model's figures, of which more is better, as a function of how often each example counts."""

    examples: int
    figures: dict[MetricKey, int]  # with the number of examples that each rests on; the main one is first
    measure: Callable[[np.ndarray], np.ndarray]  # NaN for a figure that has no example left
    right_or_wrong: bool = False  # an example earns all of its share of a figure, or none


@dataclass(frozen=True)
class Difference:
    figure: MetricKey
    examples: int  # how many it is worth, which is fewer where classes are unequal
    before: float
    after: float
    detectable: float  # the smallest drop that noise does not explain

    @property
    def is_worse(self) -> bool:
        return not self.before - self.after <= self.detectable  # so that NaN is worse


def compare(before: Scorecard, after: Scorecard, risk: float, class_risk: float | None = None) -> list[Difference]:
    """The figures that both have; those of the classes only with `class_risk`.

    An equal model is called worse on an overall figure with a chance of `risk`, and on any class with `class_risk`.
    """
    figures = [one for one in before.figures if one in after.figures and (class_risk or one.of_class is None)]
    places = [{figure: place for place, figure in enumerate(card.figures)} for card in (before, after)]
    old, new = ([own[figure] for figure in figures] for own in places)

    def both(times: np.ndarray) -> np.ndarray:
        return np.stack([before.measure(times)[old], after.measure(times)[new]])

    count, draws = before.examples, _resampled(both, before.examples, DRAWS)
    variances = np.nanvar(draws[:, 0] - draws[:, 1], axis=0)
    classes = sum(figure.of_class is not None for figure in figures)
    differences = []
    for figure, (first, second), variance in zip(figures, both(np.ones(count)).T, variances, strict=True):
        z = NormalDist().inv_cdf(1 - (risk if figure.of_class is None else (class_risk or 0) / classes))
        examples = before.figures[figure]
        # The bootstrap sees no noise where three predictions of three turn wrong. The second term is the spread that
        # equal models would add; for accuracy, the test is then McNemar's.
        detectable = z * (variance + (first - second) ** 2 / examples) ** 0.5
        least = z**2 / examples if before.right_or_wrong else 0
        differences.append(Difference(figure, examples, float(first), float(second), float(max(detectable, least))))
    return differences


def smallest_drop(card: Scorecard) -> tuple[MetricKey, float]:
    """The drop in the main figure that `compare` would detect, against a model whose mistakes are unrelated."""
    (figure, examples), z = next(iter(card.figures.items())), NormalDist().inv_cdf(1 - RISK)
    variance = 2 * np.nanvar(_resampled(card.measure, card.examples, DRAWS // 5)[:, 0])
    return figure, float(max(z * variance**0.5, z**2 / examples if card.right_or_wrong else 0))


def _resampled(measure: Callable[[np.ndarray], np.ndarray], count: int, draws: int) -> np.ndarray:
    generator = np.random.default_rng(0)
    return np.array(
        [measure(np.bincount(generator.integers(count, size=count), minlength=count)) for _ in range(draws)]
    )
