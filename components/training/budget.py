"""Turning a budget in minutes into steps, by a short timing that leaves no trace."""

import time
from collections.abc import Callable, Iterator, Sequence

import keras

from convpipe.components.training.checkpoint import assign, read
from convpipe.components.training.data_loader import Batch
from convpipe.components.training.distribution import DistributionContext
from convpipe.components.training.train_step import TrainStep

TIMING_SECONDS = 3.0


def seconds_per_step(
    train_step: TrainStep,
    batches: Iterator[Batch],
    variables: Sequence[keras.Variable],
    budget: float,
    dist: DistributionContext,
) -> float:
    variables = [*variables, *train_step.optimizer.variables]
    before = read(variables)
    start, timed = 0.0, 0
    for number, batch in enumerate(batches):
        train_step(batch, 0.0).stops.numpy()  # it waits for a GPU
        if number == 1:  # the first steps trace and allocate
            start = time.monotonic()
        timed = number - 1
        if timed > 0 and dist.broadcast_value(time.monotonic() - start) > min(TIMING_SECONDS, budget / 20):
            break
    each = (time.monotonic() - start) / timed
    assign(variables, before)
    return each


def seconds_per_call(call: Callable[[], object]) -> float:
    call()  # it traces
    start = time.monotonic()
    call()
    return time.monotonic() - start
