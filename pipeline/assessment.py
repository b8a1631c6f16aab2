"""How good an export is on new labelled data."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

from convpipe.components.data.checks.classes import with_one_spelling
from convpipe.components.data.checks.copies import without_copies
from convpipe.components.data.checks.empty_images import without_unlabelled
from convpipe.components.data.checks.inputs import in_their_annotations
from convpipe.components.data.checks.near_duplicates import NearDuplicateIndex
from convpipe.components.data.corrections import corrected
from convpipe.components.data.examples import Example, Finding, Index, Listing
from convpipe.components.errors import InputError
from convpipe.components.figures.blocks import Block, table
from convpipe.components.inference.manifest import find_export
from convpipe.components.inference.model import Model
from convpipe.components.inference.training_data import TrainingData
from convpipe.components.report.answers import how_good, what_to_fix, which_are_weak
from convpipe.components.report.evaluation import describe_evaluation
from convpipe.components.report.findings import FINDINGS_SECTION, describe_findings
from convpipe.components.report.page import Page, headline_figures
from convpipe.components.terminal import progress
from convpipe.pipeline.config import load_config
from convpipe.pipeline.freeze import freeze
from convpipe.pipeline.memory import known_pictures
from convpipe.pipeline.result import Reported, located
from convpipe.pipeline.runner import run_stage
from convpipe.pipeline.runs import Run
from convpipe.pipeline.stages import STAGES
from convpipe.pipeline.workspace import Workspace


@dataclass(frozen=True)
class Assessment(Reported):
    metrics: dict[str, float]
    examples: dict[str, int]  # how many were "scored", and how many left out as "trained_on" or "unknown_class"
    unknown_classes: dict[str, int]  # labels that the model cannot give, counted by name
    findings: list[dict[str, Any]]


@dataclass(frozen=True)
class Unseen:
    run: Run
    examples: list[Example]
    counts: dict[str, int]
    unknown: Counter[str]
    findings: list[Finding]


def unseen_examples(model: Model, data: str, workspace: Workspace, empty_images: str | None = None) -> Unseen:
    """The examples that can be scored: of the model's classes, not trained on, and each picture once."""
    find_export(model.path)  # a folder in another format does not say what it trained on
    task, known = model.task, set(model.classes)
    settings = {"task": task.name, "data.kind": model.modality.name, "data.empty_images": empty_images}
    run = freeze(load_config(data, settings), workspace, will_split=False)
    run_stage(STAGES[0], run, workspace)
    listing = Listing.load(workspace.artifact("listing", run.listing))
    index = Index.load(run.artifact("ingest", workspace))
    index = without_unlabelled(index, listing.undecided or [], run.config.data.empty_images or task.labels.empty_images)
    for record in (example.record for example in index.examples):
        if (record.modality, record.channels) != (model.modality.name, model.modality.channels):
            wanted = f"{model.modality.name}s of {progress.counted(model.modality.channels, 'channel')}"
            raise InputError(f"{data}: the model takes {wanted}, and this data has others. Give data like its own.")
    labelled, findings = task.labels.validate(index.examples)
    labelled, _, overtaken = corrected(labelled, listing.corrections)
    message = "Its labels are a model's, so it is not scored. Confirm them in `convpipe review`."
    findings += overtaken + [Finding("orphan", one.name, message) for one in labelled if one.labels.by_model]
    labelled = [example for example in labelled if not example.labels.by_model]
    labelled, about_spelling = with_one_spelling(labelled, model.classes)
    findings = index.findings + findings + about_spelling

    records = {example.record.id: example.record for example in labelled}
    originals = NearDuplicateIndex(list(records.values()), workspace.packs).originals()
    seen = TrainingData.of(model.path, labelled, workspace.packs, workspace.secrets, known_pictures(workspace)).marks
    trained_on = seen | {originals[content] for content in seen & originals.keys()}
    unseen = [one for one in labelled if not (one.is_among(trained_on) or originals.get(one.record.id) in trained_on)]
    trained = len(labelled) - len(unseen)
    unseen, about_copies = without_copies([example.in_split(None) for example in unseen], originals)
    strange = set(task.labels.classes_of(unseen)) - known
    unknown = Counter(name for example in unseen for name in example.labels.class_names() if name in strange)
    restricted = task.labels.restrict(unseen, model.classes)
    examples, set_aside = task.labels.supported(restricted)
    counts = {
        "scored": len(examples),
        "trained_on": trained,
        "unknown_class": len(unseen) - len(restricted),
    }
    if not task.labels.can_evaluate(examples):
        classes = f"Its classes are {', '.join(model.classes[:10])}." if model.classes else ""
        raise InputError(
            f"{data}: nothing can be scored. The model trained on {counts['trained_on']:,} of its {len(labelled):,} "
            f"labelled images, and the others do not suffice. {task.labels.requirement} {classes}"
        )
    return Unseen(
        run, examples, counts, unknown, in_their_annotations(findings + about_copies + set_aside, listing.annotations)
    )


def assess(model: Model, data: str, workspace: Workspace, empty_images: str | None) -> Assessment:
    task, found = model.task, unseen_examples(model, data, workspace, empty_images)
    run, counts, unknown, findings = found.run, found.counts, found.unknown, found.findings
    eval_set = model.evaluate(found.examples, workspace.packs)
    metrics = task.evaluator.measure(eval_set)
    intervals, listed = task.evaluator.intervals(eval_set), located(findings, run)
    sections: dict[str, list[Block]] = {
        FINDINGS_SECTION: describe_findings(findings),
        "Evaluation": describe_evaluation(task, eval_set, {"value": metrics}, intervals, workspace.packs),
        "Data": [
            table("Examples", [], [[name.replace("_", " "), count] for name, count in counts.items()]),
            table("Classes that the model does not know", ["class", "labels"], unknown.most_common()),
        ],
    }
    report = workspace.root / "evaluations" / f"{run.id}.html"
    answers = [
        how_good(task, eval_set, "{}", metrics, intervals, {}),
        *which_are_weak(task, task.evaluator.by_class(eval_set)),
        what_to_fix(findings, listed),
    ]
    sections, figures = {title: blocks for title, blocks in sections.items() if blocks}, headline_figures(task, metrics)
    Page(str(run.config.name), f"The export {model.path} on {data}", sections, figures, answers).write(report)
    progress.note(", ".join(f"{count:,} {name.replace('_', ' ')}" for name, count in counts.items()))
    return Assessment(str(report), metrics, counts, dict(unknown), listed)
