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
