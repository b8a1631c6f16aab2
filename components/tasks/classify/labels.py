"""A classifier's labels and inputs."""

from collections.abc import Sequence
from typing import Any, ClassVar

from convpipe.components.data.examples import Example, Finding
from convpipe.components.errors import InputError
from convpipe.components.tasks.base.labels import Checked, LabelHandler
from convpipe.components.tasks.base.preprocessor import Preprocessor
from convpipe.components.transforms.base import Sample


class ClassLabels(LabelHandler):
    label_type = "classify"
    modalities = ("image", "signal", "volume")

    def validate(self, examples: Sequence[Example]) -> Checked:
        message = "It has no class, so it is left out. Give it one."
        findings = [Finding("orphan", example.name, message) for example in examples if not example.labels.name]
        return [example for example in examples if example.labels.name], findings

    def restrict(self, examples: Sequence[Example], classes: Sequence[str]) -> list[Example]:
        known = set(classes)
        return [example for example in examples if example.labels.name in known]

    def check_classes(self, classes: list[str]) -> None:
        if len(classes) < 2:
            raise InputError(
                f"there is only one class, '{classes[0]}', and a classifier needs at least two. "
                "Add a folder of images for another class."
            )


class ClassPreprocessor(Preprocessor):
    # No flip and no turn of the hue: either would ruin digits, text or classes that differ in colour.

    default_augment: ClassVar = ["scale", "translate", "rotate", "colour_jitter"]

    joins = ("blend",)

    def sample(self, example: Example, image: Any, classes: list[str]) -> Sample:
        own = {classes.index(str(example.labels.name)): 1.0}
        return Sample(image, example.record.width, example.record.height, classes=own)
