"""Copies of one image: one of them counts, so that no figure includes what was trained on."""

from collections import defaultdict
from collections.abc import Sequence

from components.data.examples import Example, Finding

PRECEDENCE = ("test", "validation", "train", None)  # a leak is dropped from the training side


def without_copies(examples: Sequence[Example]) -> tuple[list[Example], list[Finding]]:
    by_content: dict[str, list[Example]] = defaultdict(list)
    for example in examples:
        by_content[example.record.id].append(example)
    kept, findings = [], []
    for copies in by_content.values():
        first, *others = sorted(copies, key=lambda example: (PRECEDENCE.index(example.split), example.name))
        if rival := next((other for other in others if other.labels != first.labels), None):
            findings += [_conflict(copy, rival if copy.labels == first.labels else first) for copy in copies]
        else:
            kept.append(first)
            findings += [_copy(other, first) for other in others]
    return kept, findings


def _conflict(example: Example, rival: Example) -> Finding:
    message = f"The same image as {rival.name}, with other labels, so both are left out. Delete the wrong one."
    return Finding("conflict", example.name, message)


def _copy(example: Example, kept: Example) -> Finding:
    if example.split and example.split != kept.split:
        message = f"The same image as {kept.name} in the {kept.split} split, so it is left out of {example.split}."
        return Finding("leak", example.name, f"{message} Keep each image in one split.")
    return Finding("duplicate", example.name, f"The same image as {kept.name}, which counts for both. Delete one.")
