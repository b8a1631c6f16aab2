"""Decide which examples count, in which split, and what the classes are."""

from dataclasses import replace

from components import progress
from components.data.classes import images_by_class, natural_order
from components.data.copies import without_copies
from components.data.examples import SPLITS, Example, Finding, Index
from components.data.settings import Shares
from components.data.splits import Group, assign
from components.errors import InputError, suggest
from components.report.data import describe_data
from components.report.findings import describe_findings, print_findings
from components.stages.job import Job, Summary
from components.tasks import task_named
from components.tasks.task import Task


def run(job: Job, task: str, splits: Shares, split_seed: int, classes: list[str] | None) -> Summary:
    ingested = Index.load(job.inputs["ingest"])
    try:
        index = _validate(ingested, task_named(task), splits, split_seed, classes)
    except InputError as error:
        raise InputError(f"{job.data_root}: {error}") from error
    index.save(job.output)
    counts = {split: len(index.split(split)) for split in SPLITS}
    shares = ", ".join(f"{count:,} {split}" for split, count in counts.items())
    progress.note(f"{progress.counted(len(index.classes), 'class')}; {shares}")
    print_findings(index.findings)
    blocks = describe_data(index) + describe_findings(index.findings)
    return Summary(blocks, {"data": {"classes": index.classes, "examples": counts}}, index.findings)


def _validate(ingested: Index, task: Task, shares: Shares, seed: int, wanted: list[str] | None) -> Index:
    examples, findings = task.screen(ingested.examples)
    findings = ingested.findings + findings
    if wanted:
        present = images_by_class(examples)
        if missing := [name for name in wanted if name not in present]:
            raise InputError(f"data.classes names '{missing[0]}', which no image has. {suggest(missing[0], present)}")
        examples = task.restrict_all(examples, wanted)
    examples, about_copies = without_copies(examples)
    findings += about_copies
    if not examples:
        raise InputError(f"no image can be used. {findings[0].path}: {findings[0].message}")
    task.check_classes(natural_order(images_by_class(examples)))

    examples = _split(examples, shares, seed)
    learnable = images_by_class(example for example in examples if example.split == "train")
    for name in natural_order(images_by_class(examples).keys() - learnable.keys()):
        message = f"No training image has the class '{name}', so the class is left out. Add some to the training split."
        findings.append(Finding("class", "", message))
    classes = [name for name in dict.fromkeys(wanted or natural_order(learnable)) if name in learnable]
    index = Index(task.restrict_all(examples, classes), findings, classes)
    for split in SPLITS:
        if not any(map(task.can_judge, index.split(split))):
            raise InputError(
                f"no labelled image is left for the {split} split. Add images: a class needs at least three."
            )
    task.check_classes(classes)
    return index


def _split(examples: list[Example], shares: Shares, seed: int) -> list[Example]:
    groups = [Group(example.record.id, frozenset(example.labels.class_names()), example.split) for example in examples]
    splits = assign(groups, shares, seed)
    # In the order of their content, so that renaming files does not change the batches.
    ordered = sorted(examples, key=lambda example: example.record.id)
    return [replace(example, split=splits[example.record.id]) for example in ordered]
