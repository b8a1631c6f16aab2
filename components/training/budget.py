"""Turning a budget in minutes into steps, by a short timing that leaves no trace."""

import time
from collections.abc import Callable, Iterator, Sequence

import keras

from components.training.checkpoint import assign, read
from components.training.feed import Batch
from components.training.stepper import Stepper
from components.training.team import Team

TIMING_SECONDS = 3.0


def seconds_per_step(
    stepper: Stepper, batches: Iterator[Batch], variables: Sequence[keras.Variable], budget: float, team: Team
) -> float:
    variables = [*variables, *stepper.optimizer.variables]
    before = read(variables)
    start, timed = 0.0, 0
    for number, batch in enumerate(batches):
        stepper(batch, 0.0)
        if number == 1:  # the first steps trace and allocate
            start = time.monotonic()
        timed = number - 1
        if timed > 0 and team.agree(time.monotonic() - start) > min(TIMING_SECONDS, budget / 20):
            break
    each = (time.monotonic() - start) / timed
    assign(variables, before)
    return each


def seconds_per_call(call: Callable[[], object]) -> float:
    call()  # it traces
    start = time.monotonic()
    call()
    return time.monotonic() - start
