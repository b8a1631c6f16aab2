"""Copies of one picture: one of them counts, so that no figure includes what was trained on."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from convpipe.components.data.examples import PRECEDENCE, Example, Finding
from convpipe.components.ops.boxes import box_iou

POINTS_APART = 0.03  # of the image's side


def without_copies(examples: Sequence[Example], originals: Mapping[str, str]) -> tuple[list[Example], list[Finding]]:
    """`originals` gives, for the content id of a resized or re-encoded copy, that of the picture."""
    by_picture: dict[str, list[Example]] = defaultdict(list)
    for example in examples:
        by_picture[originals.get(example.record.id, example.record.id)].append(example)
    kept, findings = [], []
    for picture, copies in by_picture.items():
        if len(copies) == 1:
            kept += copies
            continue
        first, *others = sorted(
            copies, key=lambda one: (PRECEDENCE.index(one.split), one.record.id != picture, one.name)
        )
        if rival := next((other for other in others if not _agree(other, first)), None):
            findings += [_conflict(copy, rival if _agree(copy, first) else first) for copy in copies]
            continue
        ids = tuple(sorted({other.record.id for other in others} - {first.record.id}))
        kept.append(
            replace(first, copies=ids, group=next((copy.group for copy in (first, *others) if copy.group), None))
        )
        findings += [_copy(other, first) for other in others if (other.name, other.split) != (first.name, first.split)]
    return kept, findings


def _agree(first: Example, second: Example) -> bool:
    """Nobody draws a box the same way twice, so boxes agree if each has a like one on the other side."""
    mine, theirs = first.labels, second.labels
    if (mine.name, mine.identity) != (theirs.name, theirs.identity):
        return False
    if sorted(mine.class_names()) != sorted(theirs.class_names()):
        return False
    if any(point.place for point in mine.points):
        here, there = (
            np.divide(
                [point.place for point in one.labels.points if point.place], [one.record.width, one.record.height]
            )
            for one in (first, second)
        )
        return bool(np.abs(here - there).mean() < POINTS_APART)
    if not mine.boxes:
        return True
    a, b = (
        np.divide([box.corners for box in one.labels.boxes], [one.record.width, one.record.height] * 2)
        for one in (first, second)
    )
    alike = (box_iou(a, b) >= 0.5) & np.equal.outer(mine.class_names(), theirs.class_names())
    return bool(alike.any(axis=0).all() and alike.any(axis=1).all())


def _sameness(example: Example, other: Example) -> str:
    if example.name == other.name:
        return "It is listed twice"
    return f"The same {example.record.modality} as {other.name}" + (
        "" if example.record.id == other.record.id else " (resized or re-encoded)"
    )


def _conflict(example: Example, rival: Example) -> Finding:
    message = f"{_sameness(example, rival)}, with other labels, so both are left out. Delete the wrong one."
    return Finding("conflict", example.name, message, lost=True, other=rival.name)


def _copy(example: Example, kept: Example) -> Finding:
    if example.split and example.split != kept.split:
        message = f"which the {kept.split} split has, so it is left out of {example.split}. Keep it in one split."
        return Finding("leak", example.name, f"{_sameness(example, kept)}, {message}", other=kept.name)
    message = f"{_sameness(example, kept)}, which counts for both. Delete one."
    return Finding("duplicate", example.name, message, other=kept.name)


def altered_copy_findings(examples: Sequence[Example], pairs: Sequence[tuple[str, str]]) -> list[Finding]:
    """One for all that stay in the data. They are often made on purpose."""
    names = {example.record.id: example.name for example in examples if not example.labels.identity}
    named = sorted({tuple(sorted((names[a], names[b]))) for a, b in pairs if a in names and b in names})
    if not named:
        return []
    message = (
        f"It is {named[0][1]}, mirrored, turned or cropped. The two share a split, as do all such pairs "
        f"({len(named):,}), so no figure is affected."
    )
    return [Finding("duplicate", named[0][0], message, other=named[0][1], files=0)]
