"""What a person is asked to look at: picked images, conflicts, suspects, and labels that are still a model's."""

import os
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from convpipe.components.data.corrections import corrected
from convpipe.components.data.examples import Example, Finding, Index, Listing
from convpipe.components.data.model_labels import ModelLabels
from convpipe.components.data.source import MODEL_LABELS
from convpipe.components.files import read_cache
from convpipe.components.modalities import thumbnail
from convpipe.components.ops.images import open_image
from convpipe.components.server.review import Case
from convpipe.components.stages.stored import CROSS_VALIDATION
from convpipe.components.tasks import task_named
from convpipe.components.tasks.base.cross_validation import CrossValidation
from convpipe.pipeline.labelling.label import picked
from convpipe.pipeline.runs import Run
from convpipe.pipeline.workspace import Workspace


def cases_of(run: Run, suspects: list[Finding], workspace: Workspace) -> tuple[list[Case], list[str]]:
    """The cases in the order in which they are shown, and the classes."""
    task, listing = task_named(str(run.config.task)), Listing.load(workspace.artifact("listing", run.listing))
    uncorrected = task.labels.validate(Index.load(run.artifact("ingest", workspace)).examples)[0]
    added = {one.id for one in listing.corrections if one.was is None}
    was = {one.name: None if one.record.id in added else one.labels for one in uncorrected}
    examples = {one.name: one for one in corrected(uncorrected, listing.corrections)[0]}
    index = Index.load(run.artifact("validate", workspace)) if run.key_of("validate") else Index([], [])
    trained = {example.name for example in index.split("train")} - _in_the_figures(run, index, workspace)

    def case(kind: str, example: Example, findings: list[Finding]) -> Case:
        record, is_held_out = example.record, example.name not in trained or example.labels.by_model
        proposals = [one.proposed for one in findings if one.proposed]
        return Case(
            kind,
            example.name,
            record.id,
            (record.width, record.height),
            was[example.name],
            example.labels,
            partial(thumbnail, record, workspace.packs),
            proposals,
            [one.message.partition(". ")[0] for one in findings],
            is_held_out,
        )

    about, conflicts = defaultdict(list), (one for one in index.findings if one.kind == "conflict")
    for finding in (one for one in (*conflicts, *suspects) if one.path in examples):
        about[finding.path].append(finding)
    cases = list(_picked(run, listing, task.labels.label_type, workspace))
    cases += [case(own[0].kind, examples[name], own) for name, own in about.items()]
    cases += [
        case("unconfirmed", one, []) for one in examples.values() if one.labels.by_model and one.name not in about
    ]
    confirmed = [example for example in examples.values() if not example.labels.by_model]
    return cases, index.classes or task.labels.classes_of(confirmed)


def _in_the_figures(run: Run, index: Index, workspace: Workspace) -> set[str]:
    """The training images of a cross-validated model."""
    found = read_cache(run.artifact("train", workspace) / CROSS_VALIDATION, CrossValidation)
    return {example.name for example in index.examples} if found and "test" in found.splits else set()


def _picked(run: Run, listing: Listing, label_type: str, workspace: Workspace) -> Iterator[Case]:
    seen = {entry.id for entry in listing.entries if entry.labels.class_names()} | {
        one.id for one in listing.corrections
    }
    for folder in picked(workspace) if Path(run.data_root).is_dir() and listing.modality == "image" else ():
        marks = ModelLabels.load(folder / MODEL_LABELS)
        for one in marks.images if marks.label_type == label_type else ():
            if one.id not in seen and (folder / one.path).exists():
                seen.add(one.id)
                width, height = one.labels.frame or (1, 1)
                path, labels = os.path.relpath((folder / one.path).resolve(), Path(run.data_root).resolve()), one.labels
                yield Case(
                    "picked",
                    path,
                    one.id,
                    (width, height),
                    None,
                    labels,
                    partial(open_image, folder / one.path),
                    [],
                    [],
                    True,
                )
