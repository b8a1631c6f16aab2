"""The class list, and what is wrong with it."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

from components.data.examples import SPLITS, Example, Finding
from components.progress import counted

LONGEST_LETTER = 2  # in sets of characters, "a" and "A" are different classes
FEWEST_TO_JUDGE = 5


def natural_order(names: Iterable[str]) -> list[str]:
    """Sorted as people count: 2 before 10."""

    def key(name: str) -> tuple[list[str | int], str]:
        return [int(part) if n % 2 else part for n, part in enumerate(re.split(r"(\d+)", name.casefold()))], name

    return sorted(set(names), key=key)


def images_by_class(examples: Iterable[Example]) -> Counter[str]:
    return Counter(name for example in examples for name in set(example.labels.class_names()))


def with_one_spelling(examples: Sequence[Example], wanted: Sequence[str]) -> tuple[list[Example], list[Finding]]:
    """Names that differ only in case become the commonest, unless they are letters or `wanted` has more than one."""
    counts, spellings = images_by_class(examples), defaultdict(list)
    for name in sorted({*counts, *wanted}, key=lambda name: (name not in wanted, -counts[name], name)):
        spellings[name.casefold()].append(name)
    renamed = {
        other: usual
        for usual, *others in spellings.values()
        for other in others
        if len(usual) > LONGEST_LETTER and other not in wanted
    }
    findings: dict[str, Finding] = {}
    respelt = list(examples)
    for place, example in enumerate(examples if renamed else ()):
        labels = example.labels
        for name in renamed.keys() & labels.class_names():
            message = (
                f"The class '{name}' ({counted(counts[name], 'image')}) differs from '{renamed[name]}' only in case, "
                "and is taken as that. Rename it, or list both in data.classes."
            )
            findings.setdefault(name, Finding("class", example.name, message))
            boxes = tuple(replace(box, name=renamed.get(box.name, box.name)) for box in labels.boxes)
            respelt[place] = replace(
                example, labels=replace(labels, name=labels.name and renamed.get(labels.name, labels.name), boxes=boxes)
            )
    return respelt, [findings[name] for name in sorted(findings)]


def class_findings(examples: Sequence[Example]) -> list[Finding]:
    """Classes that a split lacks, or that are too rare for their figures to mean much."""
    counts = {split: images_by_class(example for example in examples if example.split == split) for split in SPLITS}
    shown_in = {name: example.name for example in examples for name in example.labels.class_names()}
    findings = []
    for name in natural_order(shown_in):
        missing = [split for split in SPLITS if not counts[split][name]]
        if "train" in missing:
            message = f"No training image has the class '{name}', so the class is left out. Add some to that split."
        elif missing:
            splits = " and the ".join(missing)
            message = f"The class '{name}' is missing from the {splits} split, and not judged there. Add images of it."
        elif counts["test"][name] < FEWEST_TO_JUDGE:
            few = counted(counts["test"][name], "test image")
            message = f"The class '{name}' has {few}, too few to judge it by. Add images of it."
        else:
            continue
        findings.append(Finding("class", shown_in[name], message))
    return findings


def identities_of(examples: Iterable[Example]) -> set[str]:
    return {example.labels.identity for example in examples if example.labels.identity}
