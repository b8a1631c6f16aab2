"""Exports as contenders: each answers through its own SavedModel, once for each image."""

from collections.abc import Sequence
from pathlib import Path

from components.data.examples import Example
from components.data.packs import Packs
from components.serving.evidence import Evidence
from components.serving.gate.trials import Contender
from components.serving.model import Model
from components.tasks.task import Answer, Outcome


def contender(version: int, export: Path, packs: Packs) -> Contender:
    model = Model(export)
    answers: dict[str, Answer] = {}

    def outcome(examples: Sequence[Example]) -> Outcome:
        missing = [example for example in examples if example.record.id not in answers]
        answers.update(zip((one.record.id for one in missing), model.outcome(missing, packs).answers, strict=True))
        known = [answers[example.record.id] for example in examples]
        return Outcome(examples, known, model.classes, model.manifest.calibration)

    return Contender(version, model.classes, Evidence.load(export).test_examples(packs), model.trained_on(), outcome)
