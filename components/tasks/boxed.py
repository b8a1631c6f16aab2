"""What the tasks share whose labels and answers are boxes."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from PIL import Image

from components.data.box_checks import sound_boxes
from components.data.examples import Example, Finding
from components.errors import InputError
from components.figures.drawing import colour_of, with_boxes
from components.tasks.task import Task
from components.transforms.base import View

IGNORED = -1  # the tag of a box that is neither a target nor background


class BoxedTask(Task):
    labels = "detect"
    letterbox = True
    picture_width = 250

    def screen(self, examples: Sequence[Example]) -> tuple[list[Example], list[Finding]]:
        return sound_boxes(examples)

    def restrict(self, example: Example, classes: set[str]) -> Example:
        boxes = tuple(box for box in example.labels.boxes if box.name in classes)
        return replace(example, labels=replace(example.labels, boxes=boxes))

    def check_classes(self, classes: list[str]) -> None:
        if not classes:
            raise InputError("no image has a box. Label some objects.")

    def preview(self, view: View, classes: list[str]) -> Image.Image:
        shown = (view.visible > 0) & (view.tags != IGNORED)
        boxes = zip(view.boxes[shown], view.tags[shown], strict=True)
        return with_boxes(view.image, [(corners, "", colour_of(classes[tag], classes)) for corners, tag in boxes])

    def coco_results(self, described: dict[str, Any]) -> list[dict[str, Any]]:
        return [
            {
                "category_name": one["label"],
                "bbox": [x0, y0, round(x1 - x0, 4), round(y1 - y0, 4)],
                "score": one["score"],
            }
            for one in described["detections"]
            for x0, y0, x1, y1 in [one["box"]]
        ]

    def draw(self, image: Image.Image, described: dict[str, Any], classes: list[str]) -> Image.Image:
        found = described["detections"]
        return with_boxes(
            image,
            [(one["box"], "{label} {score:.2f}".format(**one), colour_of(one["label"], classes)) for one in found],
        )
