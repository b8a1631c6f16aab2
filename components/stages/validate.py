"""Decide which examples count, in which split, and what the classes are."""

from collections import Counter
from dataclasses import replace

from convpipe.components.data.checks.classes import class_findings, with_one_spelling
from convpipe.components.data.checks.empty_images import without_unlabelled
from convpipe.components.data.checks.inputs import in_their_annotations, of_one_modality
from convpipe.components.data.classes import identities_of, images_by_class, in_order, natural_order
from convpipe.components.data.corrections import corrected
from convpipe.components.data.examples import SPLITS, Correction, Example, Finding, Index, Listing
from convpipe.components.data.groups import (
    with_groups,
)
from convpipe.components.data.pictures import PICTURES, Pictures
from convpipe.components.data.settings import Shares
from convpipe.components.data.splitting import split_examples
from convpipe.components.errors import InputError, suggest
from convpipe.components.files import read_json, write_json
from convpipe.components.report.data import describe_data
from convpipe.components.report.findings import describe_findings, picture_findings, print_findings
from convpipe.components.stages.job import Job, Summary
from convpipe.components.tasks.base.task import Task
from convpipe.components.terminal import progress
from convpipe.components.terminal.progress import counted

A_FEW = 3  # bad files never stop a run, however small the data


def run(
    job: Job,
    task: Task,
    splits: Shares,
    split_seed: int,
    classes: list[str] | None,
    group_by: str | None,
    max_bad: float,
    empty_images: str | None,
    served_classes: list[str] | None,
    remembered: str | None,
) -> Summary:
    """`remembered` is the id of the pictures beside the listing: those that the workspace had split before."""
    listing = Listing.load(job.inputs["listing"])
    earlier = read_json(job.inputs["listing"] / PICTURES, Pictures) if remembered else Pictures()
    ingested = Index.load(job.inputs["ingest"])
    ingested = without_unlabelled(ingested, listing.undecided or [], empty_images or task.labels.empty_images)
    alike, about_shapes = of_one_modality(ingested.examples)
    usable, findings = task.labels.validate(alike)
    usable, applied, overtaken = corrected(usable, listing.corrections)
    findings = ingested.findings + about_shapes + findings + overtaken
    try:
        if alike and alike[0].record.modality not in task.labels.modalities:
            raise InputError(f"the task '{task.name}' cannot learn from {alike[0].record.modality}s. Change the task.")
        _stop_if_many_are_bad(len(usable), in_their_annotations(findings, listing.annotations), max_bad)
        examples = _of_wanted_classes(usable, task, classes, findings)
        examples, about_groups = with_groups(examples, group_by)
        findings += about_groups
        names = set(task.labels.classes_of(examples))
        examples, about_splits, pictures = split_examples(examples, names, earlier, job.packs, splits, split_seed)
        findings += about_splits
        _stop_if_many_are_bad(len(usable) - sum(finding.kind == "conflict" for finding in findings), findings, max_bad)
        findings += class_findings(examples) if names else []
        index = _learnable(examples, task, classes or [*(served_classes or ()), *listing.classes], findings)
    except InputError as error:
        print_findings(in_their_annotations(findings, listing.annotations), has_report=False)
        raise InputError(f"{job.data_root}: {error}") from error
    findings = in_their_annotations(findings, listing.annotations)
    given = {example.split for example in usable if not example.labels.by_model}
    replace(
        index,
        findings=findings,
        drawn=[split for split in SPLITS[1:] if split not in given],
        reviewed=sorted({one.id for one in applied}),
    ).save(job.output)
    write_json(job.output / PICTURES, pictures)

    counts = {split: len(index.split(split)) for split in SPLITS}
    shares = ", ".join(f"{count:,} {split}" for split, count in counts.items())
    progress.note("; ".join([*_census(index, task), shares]))
    _note_labels(index, applied, len(listing.corrections))
    print_findings(findings)
    blocks = describe_data(index) + describe_findings(findings) + picture_findings(findings, usable, task, job.packs)
    return Summary(blocks, {"data": {"classes": index.classes, "examples": counts}}, findings)


def _stop_if_many_are_bad(usable: int, findings: list[Finding], max_bad: float) -> None:
    lost = [finding for finding in findings if finding.lost]
    total = len(lost) + usable
    first = next((f" The first is {finding.path}: {finding.message}" for finding in lost or findings), "")
    if not usable:
        raise InputError(f"no image can be used.{first}")
    if len(lost) > max(A_FEW, max_bad * total):
        raise InputError(
            f"{len(lost):,} of {total:,} labelled images cannot be used, which points to a fault in all of the data. "
            f"Mend them, or raise data.max_bad above {len(lost) / total:.2f} to go on without them.{first}"
        )


def _of_wanted_classes(
    examples: list[Example], task: Task, wanted: list[str] | None, findings: list[Finding]
) -> list[Example]:
    examples, about_spelling = with_one_spelling(examples, wanted or [])
    findings += about_spelling
    present = images_by_class(examples)
    if wanted and not present:
        raise InputError(f"data.classes: the task '{task.name}' finds no classes here. Leave it out.")
    if missing := [name for name in wanted or () if name not in present]:
        raise InputError(f"data.classes names '{missing[0]}', which no image has. {suggest(missing[0], present)}")
    task.labels.check_classes(natural_order(wanted or present))
    examples, set_aside = task.labels.supported(task.labels.restrict(examples, wanted) if wanted else examples)
    findings += set_aside
    return examples


def _learnable(examples: list[Example], task: Task, order: list[str], findings: list[Finding]) -> Index:
    trained = task.labels.classes_of([example for example in examples if example.split == "train"])
    classes = in_order(trained, order)
    index = Index(task.labels.restrict(examples, classes), findings, classes)
    for split in SPLITS:
        if not (task.labels.can_train if split == "train" else task.labels.can_evaluate)(index.split(split)):
            unconfirmed = " A model's labels are only trained on: confirm some in `convpipe review DATA`."
            remedy = task.labels.requirement + unconfirmed * any(one.labels.by_model for one in examples)
            raise InputError(f"too few labelled images are left for the {split} split. {remedy}")
    task.labels.check_classes(classes)
    return index


def _census(index: Index, task: Task) -> list[str]:
    counts = {task.labels.class_noun: len(index.classes), "identity": len(identities_of(index.examples))}
    return [counted(count, noun) for noun, count in counts.items() if count]


def _note_labels(index: Index, applied: list[Correction], total: int) -> None:
    verbs = {"keep": "confirmed", "relabel": "relabelled", "drop": "dropped"}
    counts = Counter("added" if one.was is None else verbs[one.action] for one in applied)
    if total:
        progress.note(
            "corrections: " + (", ".join(f"{count:,} {verb}" for verb, count in counts.items()) or "none applies")
        )
    if count := sum(example.labels.by_model for example in index.examples):
        progress.note(f"{counted(count, 'model-labelled image')}, for training only")
