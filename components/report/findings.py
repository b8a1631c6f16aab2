"""Findings, in the terminal and in the report."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from PIL import Image

from convpipe.components.data.examples import Example, Finding
from convpipe.components.data.storage.packs import Packs
from convpipe.components.figures.blocks import Block, PictureGrid, picture, table
from convpipe.components.figures.drawing import side_by_side
from convpipe.components.modalities import thumbnail
from convpipe.components.ops.canvas import Canvas
from convpipe.components.tasks.base.task import Task
from convpipe.components.terminal import progress

PRINTED, SHOWN, PICTURED = 3, 100, 9  # of each kind
FINDINGS_SECTION = "Findings"  # the section of the report


def print_findings(findings: list[Finding], has_report: bool = True) -> None:
    for kind, own in _by_kind(findings).items():
        for finding in own[:PRINTED]:
            progress.note(": ".join(part for part in (kind, finding.path, finding.message) if part))
        if len(own) > PRINTED:
            progress.note(f"{kind}: {len(own) - PRINTED:,} more" + (" in the report" if has_report else ""))


def describe_findings(findings: list[Finding]) -> list[Block]:
    blocks: list[Block] = []
    for kind, own in _by_kind(findings).items():
        rows = [[finding.path, finding.message] for finding in own[:SHOWN]]
        caption = f"The first {SHOWN}; `--json` lists all." if len(own) > SHOWN else ""
        listed = table(f"{kind} ({len(own):,})", ["file", "cause and remedy"], rows, caption, len(own) > 5)
        blocks.append(replace(listed, section=FINDINGS_SECTION))
    return blocks


def _by_kind(findings: list[Finding]) -> dict[str, list[Finding]]:
    """Two files that conflict each have a finding, and are shown once."""
    by_kind, pairs = defaultdict(list), set()
    for finding in findings:
        if (finding.kind, finding.other, finding.path) not in pairs:
            by_kind[finding.kind].append(finding)
            pairs.add((finding.kind, finding.path, finding.other))
    return by_kind


def picture_findings(findings: list[Finding], examples: Sequence[Example], task: Task, packs: Packs) -> list[Block]:
    """The images that findings name, each beside the one that it is compared with."""
    names = {name for finding in findings for name in (finding.path, finding.other)}
    by_name = {example.name: example for example in examples if example.name in names}
    classes = task.labels.classes_of(list(by_name.values()))
    blocks: list[Block] = []
    for kind, own in _by_kind(findings).items():
        shown = [pair for one in own if (pair := [by_name[name] for name in (one.path, one.other) if name in by_name])]
        pictures = [
            picture(
                side_by_side(*(labelled(one, task, packs, classes, 240) for one in pair)),
                "\n".join(one.name for one in pair),
            )
            for pair in shown[:PICTURED]
        ]
        if pictures:
            width = 330 if len(shown[0]) > 1 else 200
            blocks.append(
                PictureGrid(f"{kind}, in pictures", pictures, width=width, folded=True, section=FINDINGS_SECTION)
            )
    return blocks


def labelled(example: Example, task: Task, packs: Packs, classes: list[str], side: int) -> Image.Image:
    """The image with its labels drawn."""
    from convpipe.components.transforms.apply import augment  # OpenCV, which most commands do without

    image = thumbnail(example.record, packs, side)
    if example.record.shape:
        return image
    view = augment(
        task.preprocessor.sample(example, np.asarray(image), classes),
        [],
        Canvas(image.height, image.width),
        np.random.default_rng(0),
    )
    return task.preprocessor.preview(view, classes)
