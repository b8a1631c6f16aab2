"""Exports as the gate compares them: each predicts through its own SavedModel, once for each image."""

from collections.abc import Sequence
from pathlib import Path

from convpipe.components.data.examples import Example
from convpipe.components.data.storage.packs import Packs
from convpipe.components.export.evidence import Evidence
from convpipe.components.inference.model import Model
from convpipe.components.registry.gate.comparisons import Contender
from convpipe.components.tasks.base.evaluator import EvalSet
from convpipe.components.tasks.base.prediction import Prediction


def contender(version: int, export: Path, packs: Packs) -> Contender:
    model = Model(export)
    known: dict[str, Prediction] = {}

    def evaluate(examples: Sequence[Example]) -> EvalSet:
        missing = [example for example in examples if example.record.id not in known]
        known.update(zip((one.record.id for one in missing), model.evaluate(missing, packs).predictions, strict=True))
        return EvalSet(examples, [known[example.record.id] for example in examples], model.classes, model.calibration)

    return Contender(version, model.classes, Evidence.load(export).test_examples(packs), model.trained_on(), evaluate)
