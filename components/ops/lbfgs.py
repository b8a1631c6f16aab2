"""L-BFGS (Liu and Nocedal, 1989) within bounds, a step at a time. SciPy's needs several times the memory, and
cannot be stopped with its result."""

from collections import deque
from collections.abc import Callable, Iterator

import numpy as np

MEMORY = 8


def minimise(
    function: Callable[[np.ndarray], tuple[float, np.ndarray]],
    x: np.ndarray,
    bounds: tuple[float, float],
    first_step: float,
) -> Iterator[tuple[np.ndarray, float]]:
    """`function` gives a cost and its gradient. After each call of it, yields the best point so far and its cost."""
    cost, gradient = function(x)
    pairs, length = deque[tuple[np.ndarray, np.ndarray]](maxlen=MEMORY), 1.0
    while True:
        yield x, cost
        free = gradient * ~((x <= bounds[0]) & (gradient > 0) | (x >= bounds[1]) & (gradient < 0))
        direction = _two_loops(free, pairs) if pairs else free * (first_step / (np.abs(free).mean() + 1e-30))
        tried = (x - length * direction).clip(*bounds)
        new_cost, new_gradient = function(tried)
        step, change = tried - x, new_gradient - gradient
        if np.vdot(step, change) > 0:
            pairs.append((step, change))
        if new_cost < cost:
            x, cost, gradient, length = tried, new_cost, new_gradient, 1.0
        else:
            length /= 2


def _two_loops(gradient: np.ndarray, pairs: deque[tuple[np.ndarray, np.ndarray]]) -> np.ndarray:
    """The gradient times the inverse Hessian that the last steps, and the changes of the gradient, suggest."""
    direction, shares = gradient.copy(), []
    for step, change in reversed(pairs):
        shares.append(np.vdot(step, direction) / np.vdot(step, change))
        direction -= shares[-1] * change
    direction *= np.vdot(*pairs[-1]) / np.vdot(pairs[-1][1], pairs[-1][1])
    for (step, change), share in zip(pairs, reversed(shares), strict=True):
        direction += (share - np.vdot(change, direction) / np.vdot(step, change)) * step
    return direction
