"""Decide which examples count, in which split, and what the classes are."""

from components import progress
from components.data.classes import class_findings, images_by_class, natural_order, with_one_spelling
from components.data.copies import without_copies
from components.data.examples import SPLITS, Example, Finding, Index
from components.data.groups import group_keys, lookalike_findings, split_by_group, with_groups, without_foreign_splits
from components.data.input_checks import darkness_findings, of_one_kind
from components.data.settings import Shares
from components.data.similarity import Similarity
from components.errors import InputError, suggest
from components.report.data import describe_data
from components.report.findings import describe_findings, picture_findings, print_findings
from components.stages.job import Job, Summary
from components.tasks import task_named
from components.tasks.task import Task

A_FEW = 3  # bad files never stop a run, however small the data


def run(
    job: Job,
    task: str,
    splits: Shares,
    split_seed: int,
    classes: list[str] | None,
    group_by: str | None,
    max_bad: float,
) -> Summary:
    ingested, kind = Index.load(job.inputs["ingest"]), task_named(task)
    alike, about_shapes = of_one_kind(ingested.examples)
    screened, findings = kind.screen(alike)
    findings = ingested.findings + about_shapes + findings
    try:
        if alike and alike[0].record.kind not in kind.kinds:
            raise InputError(f"the task '{task}' cannot learn from {alike[0].record.kind}s. Change the task.")
        _stop_if_many_are_bad(len(screened), findings, max_bad)
        examples = _of_wanted_classes(screened, kind, classes, findings)
        examples, about_groups = with_groups(examples, group_by)
        findings += about_groups
        examples = _split(examples, job, splits, split_seed, findings)
        _stop_if_many_are_bad(
            len(screened) - sum(finding.kind == "conflict" for finding in findings), findings, max_bad
        )
        index = _learnable(examples, kind, classes, findings)
    except InputError as error:
        print_findings(findings, has_report=False)
        raise InputError(f"{job.data_root}: {error}") from error
    index.save(job.output)

    counts = {split: len(index.split(split)) for split in SPLITS}
    shares = ", ".join(f"{count:,} {split}" for split, count in counts.items())
    progress.note("; ".join([*kind.census(index), shares]))
    print_findings(findings)
    blocks = describe_data(index) + describe_findings(findings) + picture_findings(findings, screened, kind, job.packs)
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
    task.check_classes(natural_order(wanted or present))
    examples, set_aside = task.suited(task.restrict_all(examples, wanted) if wanted else examples)
    findings += set_aside
    return examples


def _split(examples: list[Example], job: Job, shares: Shares, seed: int, findings: list[Finding]) -> list[Example]:
    similarity = Similarity(list({example.record.id: example.record for example in examples}.values()), job.packs)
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
    trained = task.classes_of([example for example in examples if example.split == "train"])
    classes = [name for name in dict.fromkeys(wanted) if name in trained] if wanted else trained
    index = Index(task.restrict_all(examples, classes), findings, classes)
    for split in SPLITS:
        if not task.can_judge(index.split(split)):
            raise InputError(f"too few labelled images are left for the {split} split. {task.needs}")
    task.check_classes(classes)
    return index
