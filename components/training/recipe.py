"""The `train` settings with every default filled in."""

import math
from dataclasses import dataclass

from convpipe.components.tasks.base.objective import DefaultRecipe
from convpipe.components.training.optimizers import OPTIMIZERS
from convpipe.components.training.settings import TrainSettings

LEAST_EPOCHS = 2


@dataclass(frozen=True)
class Recipe:
    steps: int | None  # None until a budget in minutes has been timed
    minutes: float | None
    batch_size: int
    optimizer: str
    learning_rate: float
    weight_decay: float
    warmup: float
    precision: str
    accumulate: int = 1
    xla: bool = False


def resolve(
    settings: TrainSettings, defaults: DefaultRecipe, examples: int, fastest_precision: str, rate: float, device: str
) -> Recipe:
    batch_size = settings.batch_size or defaults.batch_size
    # No epochs is the default only for a head that is fitted at once. Whoever says what to train wants some.
    epochs = settings.epochs or defaults.epochs or (0 if settings.freeze in (None, "backbone") else LEAST_EPOCHS)
    steps = settings.steps or math.ceil(epochs * examples / batch_size)
    optimizer = settings.optimizer or defaults.optimizer
    rate_factor = OPTIMIZERS[optimizer].usual_rate
    # Each step shrinks a weight by rate x decay, so a higher rate takes a lower decay.
    usual_decay = 0.0 if optimizer == "adam" else defaults.weight_decay / rate_factor
    return Recipe(
        steps=None if settings.minutes else steps,
        minutes=settings.minutes,
        batch_size=batch_size,
        optimizer=optimizer,
        learning_rate=settings.learning_rate or defaults.learning_rate * rate_factor * rate,
        weight_decay=usual_decay if settings.weight_decay is None else settings.weight_decay,
        warmup=settings.warmup,
        precision=fastest_precision if settings.precision == "auto" else settings.precision,
        accumulate=settings.accumulate,
        xla=(device == "gpu" and not (settings.sync_batch_norm or settings.deterministic))
        if settings.xla is None
        else settings.xla,
    )
