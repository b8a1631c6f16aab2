"""The report's tables and pictures for a detector."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from convpipe.components.data.examples import Example, image_sizes
from convpipe.components.metrics.values import Metrics
from convpipe.components.tasks.base.class_table import class_table
from convpipe.components.tasks.base.evaluator import EvalSet
from convpipe.components.tasks.base.reporter import Reporter, Suspect
from convpipe.components.tasks.detect.prediction import Detections

if TYPE_CHECKING:
    import keras

    from convpipe.components.tasks.base.network import Network

import numpy as np

from convpipe.components.data.storage.packs import Packs
from convpipe.components.figures import charts
from convpipe.components.figures.blocks import Block, PictureGrid, Table, picture, table
from convpipe.components.figures.confusion import confusion_table
from convpipe.components.figures.drawing import colour_of, side_by_side, with_boxes
from convpipe.components.metrics import coco
from convpipe.components.metrics.box_errors import KINDS
from convpipe.components.tasks.detect.evaluator import USUAL_THRESHOLD
from convpipe.components.tasks.detect.results import Results
from convpipe.components.tasks.detect.suspects import box_suspects
from convpipe.components.terminal.progress import counted

IMAGES_SHOWN = 10
CURVES_SHOWN = 8


class DetectionReporter(Reporter[Detections]):
    finds_suspects = True

    def baselines(self, training: Sequence[Example], eval_set: EvalSet[Detections]) -> dict[str, Metrics]:
        shares = defaultdict(list)
        for example in training:
            for box in example.labels.boxes:
                shares[box.name].append(np.divide(box.corners, [example.record.width, example.record.height] * 2))
        usual, count = np.array([np.median(own, axis=0) for own in shares.values()]), len(shares)
        predictions = [
            Detections(usual * np.tile(size[::-1], 2), np.ones(count), list(shares), count, count)
            for size in image_sizes(eval_set.examples)
        ]
        metrics = Results(replace(eval_set, predictions=predictions)).metrics()
        return {"always the median box of each class": {name: metrics[name] for name in ("ap", "ap50")}}

    def suspects(self, eval_set: EvalSet[Detections]) -> list[Suspect]:
        # Easy data gets a high threshold, which a fold's shorter training does not reach.
        threshold = min(float(np.sum(eval_set.calibration["threshold"])), USUAL_THRESHOLD)
        pairs = zip(eval_set.examples, eval_set.predictions, strict=True)
        return [one for example, prediction in pairs for one in box_suspects(example, prediction, threshold)]

    def explain(self, eval_set: EvalSet[Detections], packs: Packs) -> list[Block]:
        results = Results(eval_set)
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
            confusion_table(errors.confusion, [*results.eval_set.classes, "(background)"]),
            _worst_images(results, packs),
        ]

    def explain_model(
        self, network: Network, model: keras.Model, eval_set: EvalSet[Detections], packs: Packs
    ) -> list[Block]:
        from convpipe.components.tasks.detect.faster_rcnn import FasterRcnn
        from convpipe.components.tasks.detect.proposal_recall import describe_recall

        return describe_recall(network, model, eval_set.examples, packs) if isinstance(network, FasterRcnn) else []


def _by_class(results: Results) -> Table:
    figures, objects = results.by_class(), results.errors.confusion.sum(axis=1).tolist()
    names = [(results.eval_set.classes[number], objects[number]) for number in results.matches.classes]
    rows = [[name, count, *(values[name] for values in figures.values())] for name, count in names]
    threshold = results.eval_set.calibration["threshold"]
    caption = f"Precision and recall are at an IoU of 0.5 and the threshold chosen on validation, {threshold:.3f}."
    if results.most != coco.MOST:
        caption += " An image has over 100 objects of a class, so AP counts all boxes, not COCO's best 100."
    return class_table(["class", "objects", *figures], rows, figures["ap50"], caption)


def _curves(results: Results, curves: np.ndarray) -> PictureGrid:
    worst = np.argsort(curves[:, 0].mean(axis=1))[:CURVES_SHOWN]
    names = [results.eval_set.classes[number] for number in results.matches.classes]
    series = {names[row]: (coco.RECALLS, curves[row, 0]) for row in sorted(worst)}
    caption = "At an IoU of 0.5" + (f", for the {CURVES_SHOWN} worst classes." if len(names) > CURVES_SHOWN else ".")
    return PictureGrid(
        "Precision and recall", [charts.lines(series, "recall", "precision", unit=True)], caption, charts.WIDTH
    )


def _worst_images(results: Results, packs: Packs) -> PictureGrid:
    classes, pictures = results.eval_set.classes, []
    wrong = np.count_nonzero(results.errors.by_image)
    for number in np.argsort(-results.errors.by_image, kind="stable")[: min(wrong, IMAGES_SHOWN)]:
        example = results.eval_set.examples[number]
        image = packs.thumbnail(example.record, 400)
        halves = []
        for boxes, text in ((results.truth, "{}"), (results.confident, "{} {:.2f}")):
            own = boxes[boxes.images == number]
            names = [classes[kind] for kind in own.classes]
            drawn = zip(own.corners * image.width / example.record.width, names, own.scores, strict=True)
            halves.append(
                with_boxes(
                    image,
                    [
                        (box, text.format(name, score) if len(own) <= 30 else "", colour_of(name, classes))
                        for box, name, score in drawn
                    ],
                )
            )
        caption = f"{counted(results.errors.by_image[number], 'error')} in {example.name}"
        pictures.append(picture(side_by_side(*halves), caption))
    caption = "The labels on the left, the model's boxes on the right." if wrong else "No image has an error."
    return PictureGrid("Worst images", pictures, caption, 510)
