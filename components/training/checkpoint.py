"""The state of a training run, saved whole in one file."""

import time
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

import keras
import numpy as np
from pydantic import Field, TypeAdapter

from convpipe.components.files import replacing, to_json
from convpipe.components.training.history import ValidationResult

Weights = list[np.ndarray]
LONGEST_GAP, SHORTEST_GAP = 40.0, 2.0  # seconds between saves


@dataclass
class State:
    steps: int
    threads: int  # the weights depend on it
    step: int = 0
    step_seconds: float = 0  # in the steps themselves
    averaged_at: int = 0
    validations: Annotated[list[ValidationResult], Field(alias="checks")] = field(default_factory=list)
    best: ValidationResult | None = None
    recent_losses: dict[str, float] = field(default_factory=dict)  # sums since the last validation


class Checkpoint:
    def __init__(self, folder: Path) -> None:
        self.path = folder / "checkpoint.npz"
        self._due = 0.0

    @property
    def is_due(self) -> bool:
        return time.monotonic() >= self._due

    def is_sound(self) -> bool:
        """False if it is missing or damaged. Training then starts over."""
        try:
            self.load()
        except (OSError, EOFError, ValueError, KeyError, NotImplementedError, zipfile.BadZipFile):
            return False
        return True

    def save(self, state: State, **groups: Weights) -> None:
        start = time.monotonic()
        arrays = {f"{group}/{n}": array for group, weights in groups.items() for n, array in enumerate(weights)}
        with replacing(self.path) as stream:
            np.savez(stream, allow_pickle=False, state=np.frombuffer(to_json(state), np.uint8), **arrays)
        now = time.monotonic()
        self._due = now + min(LONGEST_GAP, max(SHORTEST_GAP, 100 * (now - start)))  # about 1% of the time

    def load(self) -> tuple[State, dict[str, Weights]]:
        groups: dict[str, Weights] = {"model": [], "optimizer": [], "best": [], "average": []}
        with np.load(self.path) as stored:
            for name in stored.files:
                if name != "state":
                    groups[name.partition("/")[0]].append(stored[name])
            return TypeAdapter(State).validate_json(stored["state"].tobytes()), groups


def read(variables: Sequence[keras.Variable]) -> Weights:
    return [variable.numpy() for variable in variables]


def assign(variables: Sequence[keras.Variable], weights: Weights) -> None:
    for variable, value in zip(variables, weights, strict=True):
        variable.assign(value)
