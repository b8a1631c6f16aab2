"""Exports as the gate compares them: each predicts through its own SavedModel, once for each image."""

from collections.abc import Callable, Mapping, Sequence, Set
from dataclasses import replace
from pathlib import Path

from convpipe.components.data.checks.frames import in_own_pixels
from convpipe.components.data.classes import identities_of
from convpipe.components.data.examples import Example
from convpipe.components.data.secrets import Secrets, with_marks_replaced
from convpipe.components.data.storage.packs import Packs
from convpipe.components.export.evidence import Evidence
from convpipe.components.inference.engines import TENSORFLOW
from convpipe.components.inference.model import Model
from convpipe.components.inference.training_data import TrainingData, pictures_of, unblinding
from convpipe.components.registry.gate.comparisons import Contender
from convpipe.components.tasks.base.evaluator import EvalSet
from convpipe.components.tasks.base.prediction import Prediction


def contenders(
    exports: Mapping[int, Path],
    current: Sequence[Example],
    packs: Packs,
    secrets: Secrets,
    reviewed: Set[str] = frozenset(),
) -> dict[int, Contender]:
    """By version. `current` are the examples of this run, and a person has `reviewed` some images' labels."""
    marks, has_identities = [mark for one in current for mark in one.marks()], bool(identities_of(current))
    evidence = {
        number: with_marks_replaced(Evidence.load(export), unblinding(export, marks, secrets, has_identities))
        for number, export in exports.items()
    }
    evidence = {number: _as_reviewed(own, current, reviewed) for number, own in evidence.items()}
    tests = {number: _test_examples(export, evidence[number], current, packs) for number, export in exports.items()}
    compared = [*(one for one in current if one.split != "train"), *(one for own in tests.values() for one in own)]
    found = {}
    for number, export in exports.items():
        model, trained_on = Model(export, TENSORFLOW), TrainingData.of(export, compared, packs, secrets).marks
        lost = len(evidence[number].test) - len(tests[number])
        # What a cross-validated model trained on is new to the fold that predicted it.
        folded = {one.record.id: row for one in compared if (row := evidence[number].out_of_fold_outputs(one))}
        trained_on -= {mark for one in compared if one.record.id in folded for mark in one.marks()}
        evaluate = _evaluating(model, packs, {id_: model.task.prediction.of(row) for id_, row in folded.items()})
        out_of_fold = set(folded) if "test" in model.manifest.cross_validated else set()
        found[number] = Contender(number, model.classes, tests[number], trained_on, evaluate, lost, out_of_fold)
    return found


def _as_reviewed(evidence: Evidence, current: Sequence[Example], reviewed: Set[str]) -> Evidence:
    """No model is held to a label that a person has mended, or to an image that they dropped."""
    labels = {example.record.id: example.labels for example in current if example.record.id in reviewed}
    kept = (one for one in evidence.test if one.id in labels or one.id not in reviewed)
    return replace(evidence, test=[replace(one, labels=labels.get(one.id, one.labels)) for one in kept])


def _test_examples(export: Path, evidence: Evidence, current: Sequence[Example], packs: Packs) -> list[Example]:
    """The export's test examples with their labels of then. Where a file has changed since, today's stands for it."""
    by_id = {example.record.id: example for example in current}
    gone = pictures_of(export, {one.id for one in evidence.test} - by_id.keys(), packs)
    successors = {old: by_id[new] for new, old in gone.recognise(current, packs, altered=False).items()}
    stored, found = {example.record.id: example for example in evidence.test_examples(packs)}, []
    for one in evidence.test:
        if now := by_id.get(one.id):
            found.append(replace(now, labels=one.labels))
        elif now := successors.get(one.id):
            found.append(in_own_pixels(replace(now, labels=one.labels), gone.by_id[one.id].size))
        elif one.id in stored:
            found.append(stored[one.id])
    return found


def _evaluating(model: Model, packs: Packs, known: dict[str, Prediction]) -> Callable[[Sequence[Example]], EvalSet]:

    def evaluate(examples: Sequence[Example]) -> EvalSet:
        missing = [example for example in examples if example.record.id not in known]
        known.update(zip((one.record.id for one in missing), model.evaluate(missing, packs).predictions, strict=True))
        return EvalSet(examples, [known[example.record.id] for example in examples], model.classes, model.calibration)

    return evaluate
