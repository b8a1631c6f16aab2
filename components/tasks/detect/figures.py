"""The report's tables and pictures for a detector."""

import numpy as np

from components.data.packs import Packs
from components.figures import charts
from components.figures.blocks import Block, Gallery, Table, picture, table
from components.figures.confusion import confusion_table
from components.figures.drawing import colour_of, side_by_side, with_boxes
from components.metrics import coco
from components.metrics.box_errors import KINDS
from components.progress import counted
from components.tasks.detect.results import Results

IMAGES_SHOWN = 10
CURVES_SHOWN = 8


def explain(results: Results, packs: Packs) -> list[Block]:
    curves, errors = results.matches.precision(), results.errors
    kinds = [[kind, errors.kinds[kind], meaning] for kind, meaning in KINDS.items()]
    return [
        _by_class(results),
        _curves(results, curves),
        table(
            "Errors by kind",
            ["kind", "count", ""],
            kinds,
            f"At the serving threshold; {errors.right:,} boxes were right.",
        ),
        confusion_table(errors.confusion, [*results.outcome.classes, "(background)"]),
        _worst_images(results, packs),
    ]


def _by_class(results: Results) -> Table:
    figures, objects = results.by_class().values(), results.errors.confusion.sum(axis=1).tolist()
    names = [(results.outcome.classes[number], objects[number]) for number in results.matches.classes]
    rows = [[name, count, *(values[name] for values in figures)] for name, count in names]
    threshold = results.outcome.calibration["threshold"]
    caption = f"Precision and recall are at an IoU of 0.5 and the threshold chosen on validation, {threshold:.3f}."
    if results.most != coco.MOST:
        caption += " An image has over 100 objects of a class, so AP counts all boxes, not COCO's best 100."
    return table("By class", ["class", "objects", "AP", "AP50", "precision", "recall"], rows, caption, len(rows) > 30)


def _curves(results: Results, curves: np.ndarray) -> Gallery:
    worst = np.argsort(curves[:, 0].mean(axis=1))[:CURVES_SHOWN]
    names = [results.outcome.classes[number] for number in results.matches.classes]
    series = {names[row]: (coco.RECALLS, curves[row, 0]) for row in sorted(worst)}
    caption = "At an IoU of 0.5" + (f", for the {CURVES_SHOWN} worst classes." if len(names) > CURVES_SHOWN else ".")
    return Gallery(
        "Precision and recall", [charts.lines(series, "recall", "precision", unit=True)], caption, charts.WIDTH
    )


def _worst_images(results: Results, packs: Packs) -> Gallery:
    classes, pictures = results.outcome.classes, []
    for number in np.argsort(-results.errors.by_image, kind="stable")[:IMAGES_SHOWN]:
        example = results.outcome.examples[number]
        image = packs.picture(example.record, 400)
        halves = []
        for boxes, text in ((results.truth, "{}"), (results.confident, "{} {:.2f}")):
            own = boxes[boxes.images == number]
            names = [classes[kind] for kind in own.classes]
            drawn = zip(own.corners * image.width / example.record.width, names, own.scores, strict=True)
            halves.append(
                with_boxes(
                    image,
                    [
                        (box, text.format(name, score) * (len(own) <= 30), colour_of(name, classes))
                        for box, name, score in drawn
                    ],
                )
            )
        caption = f"{counted(results.errors.by_image[number], 'error')} in {example.name}"
        pictures.append(picture(side_by_side(*halves), caption))
    return Gallery("Worst images", pictures, "The labels on the left, the model's boxes on the right.", 510)
