"""What the tasks share whose labels or predictions are boxes."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from PIL import Image

from convpipe.components.data.checks.boxes import validate_boxes
from convpipe.components.data.examples import Example
from convpipe.components.errors import InputError
from convpipe.components.figures.drawing import colour_of, with_boxes
from convpipe.components.tasks.base.labels import Checked, LabelHandler
from convpipe.components.tasks.base.preprocessor import Preprocessor
from convpipe.components.transforms.base import Sample, View

IGNORED = -1  # the tag of a box that is neither a target nor background


class BoxLabels(LabelHandler):
    label_type = "detect"

    def validate(self, examples: Sequence[Example]) -> Checked:
        return validate_boxes(examples)

    def restrict(self, examples: Sequence[Example], classes: Sequence[str]) -> list[Example]:
        known = set(classes)
        return [
            replace(one, labels=replace(one.labels, boxes=tuple(box for box in one.labels.boxes if box.name in known)))
            for one in examples
        ]

    def check_classes(self, classes: list[str]) -> None:
        if not classes:
            raise InputError("no image has a box. Label some objects.")


class BoxPreprocessor(Preprocessor):
    letterbox = True
    preview_width = 250

    def sample(self, example: Example, image: Any, classes: list[str]) -> Sample:
        boxes = example.labels.boxes
        tags = np.array([IGNORED if box.is_optional else classes.index(box.name) for box in boxes], int)
        corners = np.reshape([box.corners for box in boxes], (-1, 4))
        return Sample(image, example.record.width, example.record.height, corners, tags)

    def preview(self, view: View, classes: list[str]) -> Image.Image:
        shown = (view.visible > 0) & (view.tags != IGNORED)
        boxes = zip(view.boxes[shown], view.tags[shown], strict=True)
        return with_boxes(
            Image.fromarray(view.image), [(corners, "", colour_of(classes[tag], classes)) for corners, tag in boxes]
        )
