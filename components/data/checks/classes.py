"""Classes that are misspelt, missing from a split, or too rare."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from convpipe.components.data.classes import images_by_class, natural_order
from convpipe.components.data.examples import SPLITS, Example, Finding
from convpipe.components.terminal.progress import counted

LONGEST_LETTER = 2  # in sets of characters, "a" and "A" are different classes
MIN_TEST_IMAGES = 5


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
            tags = labels.tags and tuple(sorted({renamed.get(tag, tag) for tag in labels.tags}))
            own = labels.name and renamed.get(labels.name, labels.name)
            respelt[place] = replace(example, labels=replace(labels, name=own, boxes=boxes, tags=tags))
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
        elif counts["test"][name] < MIN_TEST_IMAGES:
            few = counted(counts["test"][name], "test image")
            message = f"The class '{name}' has {few}, too few to judge it by. Add images of it."
        else:
            continue
        findings.append(Finding("class", shown_in[name], message))
    return findings
