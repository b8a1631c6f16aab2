"""Timing a call."""

import time
from collections.abc import Callable

import numpy as np


def latency(call: Callable[[], object]) -> float:
    """The median of a few calls, in seconds."""
    times: list[float] = []
    while len(times) < 3 or (len(times) < 30 and sum(times[1:]) < 0.2):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return float(np.median(times[1:]))
