"""Classes that are misspelt, missing from a split, or too rare."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from difflib import get_close_matches

from convpipe.components.data.classes import images_by_class, natural_order
from convpipe.components.data.examples import SPLITS, Example, Finding
from convpipe.components.terminal.progress import counted

LONGEST_LETTER = 2  # in sets of characters, "a" and "A" are different classes
MIN_TEST_IMAGES = 5
MOST_MISSPELT, COMMONER, LEAST_LIKENESS = 3, 4, 0.83  # examples; times as many; the ratio of difflib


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
                f"The class '{name}' ({counted(counts[name], example.record.modality)}) differs from "
                f"'{renamed[name]}' only in case, and is taken as that. Rename it, or list both in data.classes."
            )
            findings.setdefault(name, Finding("class", example.name, message, files=counts[name]))
            boxes = tuple(replace(box, name=renamed.get(box.name, box.name)) for box in labels.boxes)
            tags = labels.tags and tuple(sorted({renamed.get(tag, tag) for tag in labels.tags}))
            own = labels.name and renamed.get(labels.name, labels.name)
            respelt[place] = replace(example, labels=replace(labels, name=own, boxes=boxes, tags=tags))
    return respelt, [findings[name] for name in sorted(findings)]


def class_findings(examples: Sequence[Example]) -> list[Finding]:
    """Classes that a split lacks, or that are too rare for their figures to mean much."""
    counts = {split: images_by_class(example for example in examples if example.split == split) for split in SPLITS}
    shown_in = {name: example.name for example in examples for name in example.labels.class_names()}
    totals, noun, findings = images_by_class(examples), examples[0].record.modality if examples else "", []
    for name in natural_order(shown_in):
        missing = [split for split in SPLITS if not counts[split][name]]
        if meant := _misspelt(name, totals):
            message = (
                f"The class '{name}' ({counted(totals[name], noun)}) is likely a typo of '{meant}' "
                f"({totals[meant]:,}). Rename it; if it is a class of its own, add {noun}s of it."
            )
            findings.append(Finding("class", shown_in[name], message, other=shown_in[meant], files=totals[name]))
            continue
        if "train" in missing:
            message = f"No training {noun} has the class '{name}', so the class is left out. Add some to that split."
        elif missing:
            splits = " and the ".join(missing)
            message = f"The class '{name}' is missing from the {splits} split, and not judged there. Add {noun}s of it."
        elif counts["test"][name] < MIN_TEST_IMAGES:
            few = counted(counts["test"][name], f"test {noun}")
            message = f"The class '{name}' has {few}, too few to judge it by. Add {noun}s of it."
        else:
            continue
        findings.append(Finding("class", shown_in[name], message, files=0))
    return findings


def _misspelt(name: str, totals: Counter[str]) -> str | None:
    """The far commoner class that a rare one's name is a letter or two from. "room 1" and "room 2" are two classes."""
    if totals[name] > MOST_MISSPELT:
        return None
    digits = re.findall(r"\d+", name)
    common = {
        other.casefold(): other
        for other, count in totals.items()
        if count >= COMMONER * totals[name] and len(other) > LONGEST_LETTER and re.findall(r"\d+", other) == digits
    }
    return next((common[other] for other in get_close_matches(name.casefold(), common, 1, LEAST_LIKENESS)), None)
