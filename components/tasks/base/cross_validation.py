"""What stands in for held-out splits where the model trains on them too."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from convpipe.components.data.examples import Example, Split


@dataclass(frozen=True)
class CrossValidation:
    """For each example that the head was fitted to, the logits of a head that was fitted without its fold."""

    splits: list[Split]  # the held-out splits that joined the training split
    logits: dict[str, list[float]]  # by content id
    folds: dict[str, int]
    score: float | None = None  # of those logits, by the metric that picks checkpoints

    def covers(self, example: Example) -> bool:
        return example.record.id in self.logits

    def logits_of(self, examples: Sequence[Example]) -> np.ndarray:
        return np.array([self.logits[example.record.id] for example in examples], np.float32)
