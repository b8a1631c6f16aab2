"""Bootstrap intervals."""

from collections.abc import Callable, Mapping

import numpy as np

Figures = Mapping[str, float]


def bootstrap(
    measure: Callable[[np.ndarray], Figures], count: int, draws: int = 1000
) -> dict[str, tuple[float, float]]:
    """95% percentile intervals of the figures that `measure` gives for a choice of `count` example numbers."""
    generator = np.random.default_rng(0)
    samples = [measure(generator.integers(count, size=count)) for _ in range(draws)]
    intervals = {}
    for name in measure(np.arange(count)):
        low, high = np.percentile([sample[name] for sample in samples if name in sample], [2.5, 97.5])
        intervals[name] = float(low), float(high)
    return intervals


def wilson(share: float, count: float) -> tuple[float, float]:
    """The 95% score interval of a share. Unlike the bootstrap's, it holds for few examples, even if all are right."""
    z2 = 1.96**2 / count
    centre, half = share + z2 / 2, (z2 * share * (1 - share) + z2**2 / 4) ** 0.5
    return max(0.0, (centre - half) / (1 + z2)), min(1.0, (centre + half) / (1 + z2))
