"""Likely label errors: where the model is sure of something other than the label."""

from components.data.packs import Packs
from components.figures.blocks import Block, Gallery, picture, table
from components.report.findings import labelled
from components.tasks.task import Suspect, Task

LISTED, PICTURED = 100, 12


def describe_suspects(
    suspects: list[Suspect], searched: int, task: Task, packs: Packs, classes: list[str]
) -> list[Block]:
    ranked = sorted(suspects, key=lambda suspect: -suspect.doubt)[:LISTED]
    pictures = [
        picture(labelled(example, task, packs, classes, 2 * task.picture_width), f"{reason}\n{example.name}")
        for _, example, reason in ranked[:PICTURED]
    ]
    caption = (
        f"The likeliest first, among {searched:,} images. They are the model's opinion, so look before you relabel. "
        "A wrong label that it has learnt by heart does not show."
    )
    rows = [[example.name, example.split, reason] for _, example, reason in ranked]
    return [
        Gallery(
            "Likely label errors",
            pictures,
            caption if ranked else f"None among {searched:,} images.",
            task.picture_width,
        ),
        table("Likely label errors, as a list", ["file", "split", "why"], rows, folded=True),
    ]
