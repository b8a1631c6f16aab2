"""How good an export is on new labelled data."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

from components import progress
from components.data.classes import with_one_spelling
from components.data.copies import without_copies
from components.data.examples import Example, Finding, Index
from components.data.similarity import Similarity
from components.errors import InputError
from components.figures.blocks import table
from components.report.evaluation import describe_outcome
from components.report.findings import describe_findings
from components.report.page import Page
from components.serving.model import Model
from pipeline.config import load_config
from pipeline.freeze import freeze
from pipeline.result import Reported, located
from pipeline.runner import run_stage
from pipeline.runs import Run
from pipeline.stages import STAGES
from pipeline.workspace import Workspace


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


def unseen_examples(model: Model, data: str, workspace: Workspace) -> Unseen:
    """Those of the data that can be scored: of the model's classes, not trained on, and each picture once."""
    task, known = model.task, set(model.classes)
    run = freeze(load_config(data, {"task": task.name, "data.kind": model.kind.name}), workspace)
    run_stage(STAGES[0], run, workspace)
    index = Index.load(run.artifact("ingest", workspace))
    for record in (example.record for example in index.examples):
        if (record.kind, record.channels) != (model.kind.name, model.kind.channels):
            wanted = f"{model.kind.name}s of {progress.counted(model.kind.channels, 'channel')}"
            raise InputError(f"{data}: the model takes {wanted}, and this data has others. Give data like its own.")
    labelled, findings = task.screen(index.examples)
    labelled, about_spelling = with_one_spelling(labelled, model.classes)
    findings = index.findings + findings + about_spelling

    records = {example.record.id: example.record for example in labelled}
    originals = Similarity(list(records.values()), workspace.packs).originals()
    trained_on = {originals.get(content, content) for content in model.trained_on()}
    unseen = [one for one in labelled if not (one.is_among(trained_on) or originals.get(one.record.id) in trained_on)]
    trained = len(labelled) - len(unseen)
    unseen, about_copies = without_copies([example.in_split(None) for example in unseen], originals)
    unknown = Counter(name for example in unseen for name in example.labels.class_names() if name not in known)
    restricted = task.restrict_all(unseen, model.classes)
    examples, set_aside = task.suited(restricted)
    counts = {
        "scored": len(examples),
        "trained_on": trained,
        "unknown_class": len(unseen) - len(restricted),
    }
    if not task.can_judge(examples):
        raise InputError(
            f"{data}: nothing can be scored. The model trained on {counts['trained_on']:,} of its {len(labelled):,} "
            f"labelled images, and the others do not suffice. {task.needs} "
            + f"Its classes are {', '.join(model.classes[:10])}."
            * bool(model.classes)
        )
    return Unseen(run, examples, counts, unknown, findings + about_copies + set_aside)


def assess(model: Model, data: str, workspace: Workspace) -> Assessment:
    task, found = model.task, unseen_examples(model, data, workspace)
    run, counts, unknown, findings = found.run, found.counts, found.unknown, found.findings
    outcome = model.outcome(found.examples, workspace.packs)
    metrics = task.measure(outcome)
    sections = {
        "Evaluation": describe_outcome(task, outcome, {"value": metrics}, workspace.packs),
        "Data": [
            table("Images", [], [[name.replace("_", " "), count] for name, count in counts.items()]),
            table("Classes that the model does not know", ["class", "labels"], unknown.most_common()),
            *describe_findings(findings),
        ],
    }
    report = workspace.root / "evaluations" / f"{run.id}.html"
    figures = {name: metrics[name] for name in task.headline}
    Page(str(run.config.name), f"The export {model.path} on {data}", figures, sections).write(report)
    progress.note(", ".join(f"{count:,} {name.replace('_', ' ')}" for name, count in counts.items()))
    return Assessment(str(report), metrics, counts, dict(unknown), located(findings, run))
