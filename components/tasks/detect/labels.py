"""A detector's labels and inputs."""

from collections.abc import Sequence
from typing import ClassVar

from convpipe.components.data.examples import Example
from convpipe.components.tasks.base.boxes import BoxLabels, BoxPreprocessor


class DetectionLabels(BoxLabels):
    def can_evaluate(self, examples: Sequence[Example]) -> bool:
        return any(not box.is_optional for example in examples for box in example.labels.boxes)


class DetectionPreprocessor(BoxPreprocessor):
    # No flip, which would mix up classes such as left and right arrows, and little rotation, which loosens boxes.

    default_augment: ClassVar = [
        "mosaic",
        {"scale": {"factor": 1.4}},
        {"stretch": {"factor": 1.3}},
        {"translate": {"fraction": 0.1}},
        {"rotate": {"degrees": 3}},
        {"colour_jitter": {"brightness": 0.2, "contrast": 0.2, "saturation": 0.2}},
    ]

    joins = ("tiles", "blend")
