"""The report's pictures for localisation."""

from collections.abc import Sequence

import numpy as np

from convpipe.components.data.examples import Example, image_sizes
from convpipe.components.data.storage.packs import Packs
from convpipe.components.figures.blocks import Block, PictureGrid, picture
from convpipe.components.figures.drawing import COLOURS, with_boxes
from convpipe.components.metrics.values import Metrics
from convpipe.components.ops.boxes import iou
from convpipe.components.tasks.base.class_table import class_table
from convpipe.components.tasks.base.evaluator import EvalSet
from convpipe.components.tasks.base.reporter import Reporter, Suspect
from convpipe.components.tasks.localize.evaluator import LocalizationEvaluator, true_boxes
from convpipe.components.tasks.localize.prediction import PRESENT, Localization

SHOWN = 12
LOOSE = 0.75  # the IoU below which a box is shown as an error


class LocalizationReporter(Reporter[Localization]):
    finds_suspects = True

    def baselines(self, training: Sequence[Example], eval_set: EvalSet[Localization]) -> dict[str, Metrics]:
        (names, boxes), (held_out, truth) = true_boxes(training), true_boxes(eval_set.examples)
        usual = (boxes / np.tile(image_sizes(training)[:, ::-1], 2))[names != ""].mean(axis=0)
        overlap = iou(usual * np.tile(image_sizes(eval_set.examples)[:, ::-1], 2), truth)
        return {"always the mean box": {"mean_iou": float(overlap[held_out != ""].mean())}}

    def suspects(self, eval_set: EvalSet[Localization]) -> list[Suspect]:
        overlaps = LocalizationEvaluator().values(eval_set)["mean_iou"].filled(0)
        return [
            Suspect(
                float(prediction.score),
                example,
                f"the model finds {prediction.caption()}",
                prediction.to_labels(eval_set.classes),
            )
            for example, prediction, overlap in zip(eval_set.examples, eval_set.predictions, overlaps, strict=True)
            if prediction.score >= PRESENT and overlap < 0.3
        ]

    def explain(self, eval_set: EvalSet[Localization], packs: Packs) -> list[Block]:
        values, pictures = LocalizationEvaluator().values(eval_set), []
        overlaps = np.where(values["mean_iou"].mask, values["presence_accuracy"], values["mean_iou"])
        for number in np.argsort(overlaps, kind="stable")[: min(SHOWN, np.sum(overlaps < LOOSE))]:
            example, found = eval_set.examples[number], eval_set.predictions[number].detections()
            image = packs.thumbnail(example.record, 400)
            scale = image.width / example.record.width
            boxes = [(one.box, f"{one.label} {one.score:.2f}", COLOURS[0]) for one in found]
            boxes += [(list(box.corners), "", COLOURS[2]) for box in example.labels.boxes]
            drawn = with_boxes(image, [([x * scale for x in box], text, colour) for box, text, colour in boxes])
            truth = [f"{box.name}, IoU {overlaps[number]:.2f}" for box in example.labels.boxes] or ["no object"]
            pictures.append(picture(drawn, f"{truth[0]}\n{example.name}"))
        caption = "The label is green, the model's box red." if pictures else f"No box has an IoU under {LOOSE}."
        each = LocalizationEvaluator().by_class(eval_set)["mean_iou"]
        return [
            class_table(["class", "mean_iou"], each.items(), each, ""),
            PictureGrid("Worst images", pictures, caption, 250),
        ]
