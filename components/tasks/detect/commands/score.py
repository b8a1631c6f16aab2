from pathlib import Path
from typing import Annotated, Literal

import typer

from convpipe.components.tasks.detect.commands import scoring
from convpipe.components.terminal.options import JsonOption
from convpipe.components.terminal.output import print_facts, print_json


def score(
    truth: Annotated[Path, typer.Argument(metavar="TRUTH", help="A COCO file, or a folder of VOC XML or text files.")],
    predictions: Annotated[
        Path, typer.Argument(metavar="PREDICTIONS", help="COCO results, or a folder of text files.")
    ],
    metric: Literal["coco", "voc", "voc11"] = "coco",
    iou: Annotated[
        float | None, typer.Option(min=0.01, max=1, metavar="T", help="For voc and voc11. Default: 0.5.")
    ] = None,
    boxes: Annotated[Literal["xyxy", "xywh", "yolo"] | None, typer.Option(help="The form in text files.")] = None,
    score_at: Annotated[
        Literal["second", "last"] | None, typer.Option(help="The score's column, if it is unclear.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Score any tool's detections against the true boxes."""
    figures = scoring.score(truth, predictions, metric, iou, boxes, score_at)
    (print_json if as_json else print_facts)(figures)
