"""A task's own part of the report."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, ClassVar, Generic, NamedTuple

from convpipe.components.data.examples import Example, Labels
from convpipe.components.data.storage.packs import Packs
from convpipe.components.figures.blocks import Block
from convpipe.components.metrics.values import Metrics
from convpipe.components.tasks.base.evaluator import EvalSet, P

if TYPE_CHECKING:
    import keras

    from convpipe.components.tasks.base.network import Network


class Suspect(NamedTuple):
    """An example whose labels may be wrong."""

    score: float  # higher is likelier
    example: Example
    reason: str
    proposed: Labels | None = None  # its labels, with this one fault mended


class Reporter(Generic[P]):
    finds_suspects: ClassVar[bool] = False  # it has `suspects`

    def baselines(self, training: Sequence[Example], eval_set: EvalSet[P]) -> dict[str, Metrics]:
        """The headline metrics of predicting without looking at the input, by title."""
        return {}

    def suspects(self, eval_set: EvalSet[P]) -> list[Suspect]:
        return []

    def explain(self, eval_set: EvalSet[P], packs: Packs) -> list[Block]:
        """Tables and pictures of the predictions."""
        return []

    def explain_model(self, network: Network, model: keras.Model, eval_set: EvalSet[P], packs: Packs) -> list[Block]:
        """Tables and pictures that need the Keras model, such as Grad-CAM."""
        return []
