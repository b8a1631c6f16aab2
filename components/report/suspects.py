"""Likely label errors: where the model is sure of something other than the label."""

from convpipe.components.data.storage.packs import Packs
from convpipe.components.figures.blocks import Block, PictureGrid, picture, table
from convpipe.components.report.findings import labelled
from convpipe.components.tasks.base.reporter import Suspect
from convpipe.components.tasks.base.task import Task

LISTED, PICTURED = 100, 12


def describe_suspects(
    suspects: list[Suspect], searched: int, task: Task, packs: Packs, classes: list[str]
) -> list[Block]:
    ranked = sorted(suspects, key=lambda suspect: -suspect.score)[:LISTED]
    pictures = [
        picture(
            labelled(example, task, packs, classes, 2 * task.preprocessor.preview_width), f"{reason}\n{example.name}"
        )
        for _, example, reason in ranked[:PICTURED]
    ]
    caption = (
        f"The likeliest first, among {searched:,} images. They are the model's opinion, so look before you relabel. "
        "A wrong label that it has learnt by heart does not show."
    )
    rows = [[example.name, example.split, reason] for _, example, reason in ranked]
    return [
        PictureGrid(
            "Likely label errors",
            pictures,
            caption if ranked else f"None among {searched:,} images.",
            task.preprocessor.preview_width,
        ),
        table("Likely label errors, as a list", ["file", "split", "why"], rows, folded=True),
    ]
