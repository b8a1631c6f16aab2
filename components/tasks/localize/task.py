"""The labels, metrics and answers of localisation."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from components.data.examples import Example, Finding
from components.figures.blocks import Block, Gallery, picture
from components.figures.drawing import COLOURS, with_boxes
from components.metrics.comparison import Figure
from components.ops.boxes import iou
from components.tasks.averaged import AveragedTask, Values
from components.tasks.boxed import BoxedTask
from components.tasks.sizing import grid_size, usual_long_side
from components.tasks.task import (
    Answer,
    ClassMetrics,
    Metrics,
    Outcome,
    Plan,
    Suspect,
    backbone_for,
    image_sizes,
    weights_kind,
)
from components.transforms.base import Sample

if TYPE_CHECKING:
    from components.data.packs import Packs
    from components.models.settings import ModelSettings

PRESENT = 0.5
SHOWN = 12
NO_BOX = (0, 0, 1, 1)


class Localize(BoxedTask, AveragedTask):
    name = "localize"
    methods: ClassVar = {"locator": "components.tasks.localize.locator:Locator"}
    figures = ("mean_iou", "iou_over_half", "presence_accuracy", "class_accuracy")
    class_figures = headline = ("mean_iou",)
    chosen_by = "mean_iou"
    usual_model = "locator"
    needs = "It takes images with at most one object; data.classes picks the classes that count."
    default_augment: ClassVar = [
        {"scale": {"factor": 1.3}},
        "stretch",
        {"translate": {"fraction": 0.2}},
        {"rotate": {"degrees": 3}},
        {"colour_jitter": {"brightness": 0.2, "contrast": 0.2, "saturation": 0.2}},
    ]

    def suited(self, examples: Sequence[Example]) -> tuple[list[Example], list[Finding]]:
        kept, findings = [], []
        for example in examples:
            boxes = example.labels.boxes
            if len(boxes) > 1 or any(box.crowd for box in boxes):
                message = "It has several objects, so it is set aside. Narrow data.classes, or use `task: detect`."
                findings.append(Finding("several", example.name, message))
            else:
                kept.append(example)
        return kept, findings

    def can_judge(self, examples: Sequence[Example]) -> bool:
        return any(example.labels.boxes for example in examples)

    def plan(self, settings: ModelSettings, examples: Sequence[Example], classes: list[str], device: str) -> Plan:
        backbone = backbone_for(settings, device)
        size = grid_size(settings, examples, usual_long_side(examples, device))
        return Plan(self.name, self.usual_model, backbone, weights_kind(settings, backbone), size, classes)

    def cautions(self, plan: Plan, examples: Sequence[Example]) -> list[Finding]:
        message = "Every training image has an object, so the model cannot learn to say that none is there."
        return [Finding("class", "", message)] * all(example.labels.boxes for example in examples)

    def sample(self, example: Example, image: Any, classes: list[str]) -> Sample:
        boxes = example.labels.boxes
        corners, tags = np.reshape([box.corners for box in boxes], (-1, 4)), [classes.index(box.name) for box in boxes]
        return Sample(image, example.record.width, example.record.height, corners, np.array(tags, int))

    def values(self, outcome: Outcome) -> Values:
        """An object that the model calls absent has an IoU of 0."""
        names, truth = _truth(outcome.examples)
        scores, boxes, labels = (np.array([one[key] for one in outcome.answers]) for key in ("score", "box", "label"))
        overlap = np.ma.array(iou(boxes, truth) * (scores >= PRESENT), mask=names == "")
        return {
            "mean_iou": overlap,
            "iou_over_half": overlap > 0.5,
            "presence_accuracy": np.ma.array((scores >= PRESENT) == (names != "")),
            "class_accuracy": np.ma.array(np.char.decode(labels) == names, mask=names == ""),
        }

    def by_class(self, outcome: Outcome) -> ClassMetrics:
        return {"mean_iou": {name: float(own.mean()) for name, own in self._overlaps(outcome).items()}}

    def compared(self, outcome: Outcome, classes: list[str]) -> dict[Figure, np.ma.MaskedArray]:
        each = {Figure("mean_iou", name): own for name, own in self._overlaps(outcome).items()}
        return super().compared(outcome, classes) | each

    def rank(self, metrics: Metrics) -> list[float]:
        return [metrics["mean_iou"] * metrics["presence_accuracy"] * metrics["class_accuracy"]]

    def baselines(self, training: Sequence[Example], outcome: Outcome) -> dict[str, Metrics]:
        (names, boxes), (held_out, truth) = _truth(training), _truth(outcome.examples)
        usual = (boxes / np.tile(image_sizes(training)[:, ::-1], 2))[names != ""].mean(axis=0)
        overlap = iou(usual * np.tile(image_sizes(outcome.examples)[:, ::-1], 2), truth)
        return {"always the mean box": {"mean_iou": float(overlap[held_out != ""].mean())}}

    def suspects(self, outcome: Outcome) -> list[Suspect]:
        overlaps = self.values(outcome)["mean_iou"].filled(0)
        return [
            Suspect(float(answer["score"]), example, f"the model finds {self.caption(self.describe(answer, None))}")
            for example, answer, overlap in zip(outcome.examples, outcome.answers, overlaps, strict=True)
            if answer["score"] >= PRESENT and overlap < 0.3
        ]

    def explain(self, outcome: Outcome, packs: Packs) -> list[Block]:
        values, pictures = self.values(outcome), []
        overlaps = np.where(values["mean_iou"].mask, values["presence_accuracy"], values["mean_iou"])
        for number in np.argsort(overlaps, kind="stable")[:SHOWN]:
            example, found = outcome.examples[number], self.describe(outcome.answers[number], None)["detections"]
            image = packs.picture(example.record, 400)
            scale = image.width / example.record.width
            boxes = [(one["box"], "{label} {score:.2f}".format(**one), COLOURS[0]) for one in found]
            boxes += [(box.corners, "", COLOURS[2]) for box in example.labels.boxes]
            drawn = with_boxes(image, [([x * scale for x in box], text, colour) for box, text, colour in boxes])
            truth = [f"{box.name}, IoU {overlaps[number]:.2f}" for box in example.labels.boxes] or ["no object"]
            pictures.append(picture(drawn, f"{truth[0]}\n{example.name}"))
        return [Gallery("Worst images", pictures, "The label is green, the model's box red.", self.picture_width)]

    def disagreement(self, first: Answer, second: Answer) -> float:
        return float(np.abs(first["y"] - second["y"]).max())

    def describe(self, answer: Answer, threshold: float | None) -> dict[str, Any]:
        box, score = [round(x, 2) for x in answer["box"].tolist()], float(answer["score"])
        found = {"label": answer["label"].decode(), "score": score, "box": box}
        return {"detections": [found] * (score >= (PRESENT if threshold is None else threshold))}

    def caption(self, described: dict[str, Any]) -> str:
        texts = (
            "{label} {score:.2f} at [{:.0f}, {:.0f}, {:.0f}, {:.0f}]".format(*one["box"], **one)
            for one in described["detections"]
        )
        return next(texts, "nothing")

    def _overlaps(self, outcome: Outcome) -> dict[str, np.ma.MaskedArray]:
        names, overlap = _truth(outcome.examples)[0], self.values(outcome)["mean_iou"]
        return {name: np.ma.masked_where(names != name, overlap) for name in np.unique(names).tolist() if name}


def _truth(examples: Sequence[Example]) -> tuple[np.ndarray, np.ndarray]:
    """The classes, empty where there is no object, and the boxes."""
    boxes = [next(iter(example.labels.boxes), None) for example in examples]
    return np.array([box.name if box else "" for box in boxes]), np.array(
        [box.corners if box else NO_BOX for box in boxes]
    )
