"""Proving that an export predicts what the model that it was made from predicts."""

from collections.abc import Sequence

import numpy as np

from convpipe.components.errors import ConvpipeError
from convpipe.components.tasks.base.prediction import Outputs
from convpipe.components.tasks.base.task import Task

TOLERANCE = 1e-3  # the most that two predictions for one input may differ


def check_parity(
    task: Task,
    exported: Sequence[Outputs],
    expected: Sequence[Outputs],
    name: str,
    source: str,
    allowed: float = TOLERANCE,
) -> float:
    """The largest distance between the two. `name` and `source` are for the message."""
    pairs = zip(map(task.prediction.of, exported), map(task.prediction.of, expected), strict=True)
    return within_tolerance(float(np.max([one.distance(other) for one, other in pairs])), name, source, allowed)


def within_tolerance(gap: float, name: str, source: str, allowed: float = TOLERANCE) -> float:
    if not gap <= allowed:  # so that NaN fails
        raise ConvpipeError(
            f"The {name}'s answers differ from the {source}'s by {gap:.2g} (allowed: {allowed}), so it was "
            "not kept. This is a fault in convpipe; please report it with your config."
        )
    return gap
