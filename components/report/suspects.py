"""Likely label errors: where the model is sure of something other than the label."""

from collections.abc import Sequence, Set
from dataclasses import replace

from PIL import Image

from convpipe.components.data.examples import Finding
from convpipe.components.data.storage.packs import Packs
from convpipe.components.figures.blocks import Block, PictureGrid, picture, table
from convpipe.components.figures.drawing import with_boxes
from convpipe.components.report.findings import FINDINGS_SECTION, labelled
from convpipe.components.tasks.base.evaluator import EvalSet
from convpipe.components.tasks.base.reporter import Suspect
from convpipe.components.tasks.base.task import Task

LISTED, PICTURED = 100, 8
PROPOSED = "#ff2fd0"  # as on the review page


def ranked_suspects(task: Task, eval_sets: Sequence[EvalSet], reviewed: Set[str]) -> list[Suspect]:
    """The likeliest first, without those that a person has looked at."""
    found = (suspect for eval_set in eval_sets for suspect in task.reporter.suspects(eval_set))
    return sorted((one for one in found if one.example.record.id not in reviewed), key=lambda one: -one.score)


def as_finding(suspect: Suspect) -> Finding:
    message = f"{suspect.reason[0].upper()}{suspect.reason[1:]}. Check it in `convpipe review`."
    return Finding("suspect", suspect.example.name, message, proposed=suspect.proposed)


def describe_suspects(
    ranked: list[Suspect], searched: str, task: Task, packs: Packs, classes: list[str]
) -> list[Block]:
    def drawn(suspect: Suspect) -> Image.Image:
        example = suspect.example
        image = labelled(example, task, packs, classes, 2 * task.preprocessor.preview_width)
        new = set(suspect.proposed.boxes if suspect.proposed else ()) - set(example.labels.boxes)
        scale = image.width / example.record.width
        return with_boxes(image, [([x * scale for x in box.corners], f"{box.name}?", PROPOSED) for box in new])

    pictures = [picture(drawn(one), f"{one.reason}\n{one.example.name}") for one in ranked[:PICTURED]]
    caption = f"The likeliest first, among {searched}. They are the model's opinion: decide in `convpipe review`."
    rows = [[one.example.name, one.example.split, one.reason] for one in ranked[:LISTED]]
    return [
        PictureGrid(
            "Likely label errors",
            pictures,
            caption if ranked else f"None among {searched}.",
            task.preprocessor.preview_width,
            section=FINDINGS_SECTION,
        ),
        replace(
            table("Likely label errors, as a list", ["file", "split", "why"], rows, folded=True),
            section=FINDINGS_SECTION,
        ),
    ]
