"""The labels and inputs of localisation."""

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from convpipe.components.data.examples import Example, Finding
from convpipe.components.tasks.base.boxes import BoxLabels, BoxPreprocessor
from convpipe.components.tasks.base.labels import Checked
from convpipe.components.transforms.base import Sample


class SingleBoxLabels(BoxLabels):
    empty_images = "background"  # whether the object is there is half of the task
    requirement = "It takes images with at most one object; data.classes picks the classes that count."

    def supported(self, examples: Sequence[Example]) -> Checked:
        kept, findings = [], []
        for example in examples:
            boxes = example.labels.boxes
            if len(boxes) > 1 or any(box.crowd for box in boxes):
                message = "It has several objects, so it is set aside. Narrow data.classes, or use `task: detect`."
                findings.append(Finding("several", example.name, message))
            else:
                kept.append(example)
        return kept, findings

    def can_evaluate(self, examples: Sequence[Example]) -> bool:
        return any(example.labels.boxes for example in examples)


class SingleBoxPreprocessor(BoxPreprocessor):
    default_augment: ClassVar = [
        {"scale": {"factor": 1.3}},
        "stretch",
        {"translate": {"fraction": 0.2}},
        {"rotate": {"degrees": 3}},
        {"colour_jitter": {"brightness": 0.2, "contrast": 0.2, "saturation": 0.2}},
    ]

    def sample(self, example: Example, image: Any, classes: list[str]) -> Sample:
        """A difficult box counts like any other here."""
        boxes = example.labels.boxes
        corners, tags = np.reshape([box.corners for box in boxes], (-1, 4)), [classes.index(box.name) for box in boxes]
        return Sample(image, example.record.width, example.record.height, corners, np.array(tags, int))
