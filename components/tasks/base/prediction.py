"""What a model predicts for one input."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from PIL import Image

from convpipe.components.data.examples import Labels
from convpipe.components.errors import InputError
from convpipe.components.figures.drawing import with_caption

CLASS_OUTPUTS = ("label", "labels")  # these outputs are class numbers in the network, and class names in the export
# Calibration whose name starts so follows from the weights and the data alone. It is large, and has a file of its own.
FROM_FEATURES = "features."

Outputs = dict[str, Any]  # one input's row of the export's outputs
Calibration = dict[str, float | list[float]]  # such as thresholds: chosen on the validation split, kept in the export


@dataclass(frozen=True)
class Prediction(ABC):
    """A subclass has a field for each of the export's outputs. A `threshold` of None means the model's own."""

    is_image: ClassVar[bool] = False  # of any size, so there is no fixed canvas for `preprocess` to work on

    @classmethod
    def of(cls, outputs: Outputs) -> Self:
        return cls(**{name: _text(value) if name in CLASS_OUTPUTS else value for name, value in outputs.items()})

    @abstractmethod
    def to_json(self, threshold: float | None = None) -> dict[str, Any]:
        """The fields of a line of `predict --json`."""

    @abstractmethod
    def caption(self, threshold: float | None = None) -> str:
        """The text of a line of `predict`."""

    def found(self, threshold: float | None = None) -> list[tuple[str, float]]:
        """The classes that it answers, each with its score."""
        return []

    def best(self, classes: list[str], count: int, threshold: float | None = None) -> list[tuple[str, float]]:
        """The likeliest classes with their scores, for `--top`."""
        raise InputError("top: this model's answers have no classes to rank. Leave it out.")

    def described(self, classes: list[str], threshold: float | None, top: int | None) -> dict[str, Any]:
        """`to_json`, with the `top` classes if they are asked for."""
        if top is None:
            return self.to_json(threshold)
        if top < 1:
            raise InputError("top must be 1 or more.")
        best = [{"label": label, "score": score} for label, score in self.best(classes, top, threshold)]
        return self.to_json(threshold) | {"top": best}

    def to_labels(self, classes: list[str], threshold: float | None = None) -> Labels:
        """Its best guess, as a data set would hold it."""
        raise InputError("This model's answers are no labels. Give a model of classes, boxes or points.")

    def is_sure(self, classes: list[str], threshold: float | None = None) -> bool:
        """Whether `to_labels` is fit to be written without a person's look."""
        return bool(self.to_labels(classes, threshold).class_names())

    def uncertainty(self) -> float:
        """From 0 to 1: how much a person's label for this input would be worth."""
        return max((1 - abs(2 * score - 1) for _, score in self.found(0)), default=0.0)

    def draw(self, image: Image.Image, classes: list[str], threshold: float | None = None) -> Image.Image:
        return with_caption(image, self.caption(threshold))

    @abstractmethod
    def distance(self, other: Self) -> float:
        """How far this lies from another runtime's prediction for the same input. Up to 0.001 is rounding."""


def unbatch(batch: Mapping[str, Any]) -> list[Outputs]:
    """Split a batch of tensors or arrays into the outputs of each input."""
    columns = {name: np.asarray(tensor) for name, tensor in batch.items()}
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _text(names: bytes | np.ndarray) -> str | list[str]:
    return names.decode() if isinstance(names, bytes) else [name.decode() for name in names]
