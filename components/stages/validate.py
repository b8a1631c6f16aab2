"""Decide which examples count, in which split, and what the classes are."""

from convpipe.components.data.checks.classes import class_findings, with_one_spelling
from convpipe.components.data.checks.copies import without_copies
from convpipe.components.data.checks.inputs import darkness_findings, of_one_modality
from convpipe.components.data.checks.near_duplicates import NearDuplicateIndex
from convpipe.components.data.classes import identities_of, images_by_class, natural_order
from convpipe.components.data.examples import SPLITS, Example, Finding, Index
from convpipe.components.data.groups import (
    group_keys,
    lookalike_findings,
    split_by_group,
    with_groups,
    without_foreign_splits,
)
from convpipe.components.data.settings import Shares
from convpipe.components.errors import InputError, suggest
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
) -> Summary:
    ingested = Index.load(job.inputs["ingest"])
    alike, about_shapes = of_one_modality(ingested.examples)
    usable, findings = task.labels.validate(alike)
    findings = ingested.findings + about_shapes + findings
    try:
        if alike and alike[0].record.modality not in task.labels.modalities:
            raise InputError(f"the task '{task.name}' cannot learn from {alike[0].record.modality}s. Change the task.")
        _stop_if_many_are_bad(len(usable), findings, max_bad)
        examples = _of_wanted_classes(usable, task, classes, findings)
        examples, about_groups = with_groups(examples, group_by)
        findings += about_groups
        examples = _split(examples, job, splits, split_seed, findings)
        _stop_if_many_are_bad(len(usable) - sum(finding.kind == "conflict" for finding in findings), findings, max_bad)
        index = _learnable(examples, task, classes, findings)
    except InputError as error:
        print_findings(findings, has_report=False)
        raise InputError(f"{job.data_root}: {error}") from error
    index.save(job.output)

    counts = {split: len(index.split(split)) for split in SPLITS}
    shares = ", ".join(f"{count:,} {split}" for split, count in counts.items())
    progress.note("; ".join([*_census(index, task), shares]))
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


def _split(examples: list[Example], job: Job, shares: Shares, seed: int, findings: list[Finding]) -> list[Example]:
    similarity = NearDuplicateIndex(
        list({example.record.id: example.record for example in examples}.values()), job.packs
    )
    findings += darkness_findings(similarity.sketches)
    originals = similarity.originals()
    keys = group_keys(examples, originals)
    examples, about_splits = without_foreign_splits(examples)
    findings += about_splits
    # As few of the given splits as possible are given up, if they leave nothing to train on.
    for given_up in ((), ("train", "validation"), SPLITS):
        given = [example.in_split(None) if example.split in given_up else example for example in examples]
        distinct, about_copies = without_copies(given, originals)
        split, leaks = split_by_group(distinct, keys, shares, seed)
        if any(example.split == "train" for example in split):
            break
    if given_up and any(example.split == "train" for example in examples):
        message = f"Every training image is also held out, so the splits {', '.join(given_up)} are drawn anew."
        findings.append(Finding("leak", "", f"{message} Give each split images of its own."))
    findings += about_copies + leaks + lookalike_findings(split, similarity.lookalikes())
    return split


def _learnable(examples: list[Example], task: Task, wanted: list[str] | None, findings: list[Finding]) -> Index:
    findings += class_findings(examples)
    trained = task.labels.classes_of([example for example in examples if example.split == "train"])
    classes = [name for name in dict.fromkeys(wanted) if name in trained] if wanted else trained
    index = Index(task.labels.restrict(examples, classes), findings, classes)
    for split in SPLITS:
        if not task.labels.can_evaluate(index.split(split)):
            raise InputError(f"too few labelled images are left for the {split} split. {task.labels.requirement}")
    task.labels.check_classes(classes)
    return index


def _census(index: Index, task: Task) -> list[str]:
    counts = {task.labels.class_noun: len(index.classes), "identity": len(identities_of(index.examples))}
    return [counted(count, noun) for noun, count in counts.items() if count]
