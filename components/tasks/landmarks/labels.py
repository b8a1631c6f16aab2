"""The labels and inputs of landmarks. The names of the points take the place of classes."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, ClassVar

from PIL import Image

from convpipe.components.data.examples import Example
from convpipe.components.errors import InputError
from convpipe.components.figures.drawing import with_points
from convpipe.components.tasks.base.labels import Checked, LabelHandler
from convpipe.components.tasks.base.preprocessor import Preprocessor
from convpipe.components.tasks.landmarks.checks import validate_points
from convpipe.components.tasks.landmarks.layout import partners_of, places_of
from convpipe.components.transforms.base import Sample, View


class PointLabels(LabelHandler):
    label_type = "landmarks"
    class_noun = "point"
    requirement = "It takes at least three different images, each with the points of one object."

    def validate(self, examples: Sequence[Example]) -> Checked:
        return validate_points(examples)

    def restrict(self, examples: Sequence[Example], classes: Sequence[str]) -> list[Example]:
        known, kept = set(classes), []
        for example in examples:
            points = tuple(point for point in example.labels.points if point.name in known)
            if not example.labels.points or any(point.place for point in points):
                flip = example.labels.flip if points == example.labels.points else ()
                kept.append(replace(example, labels=replace(example.labels, points=points, flip=flip)))
        return kept

    def classes_of(self, examples: Sequence[Example]) -> list[str]:
        """The names of the labelled points, in the order in which the labels give them."""
        labelled = {name for example in examples for name in example.labels.class_names()}
        return [
            name for name in dict.fromkeys(p.name for one in examples for p in one.labels.points) if name in labelled
        ]

    def check_classes(self, classes: list[str]) -> None:
        if not classes:
            raise InputError("no image has a point. Label some.")

    def can_evaluate(self, examples: Sequence[Example]) -> bool:
        return any(example.labels.points for example in examples)


class PointPreprocessor(Preprocessor):
    default_augment: ClassVar = [
        "flip",
        {"scale": {"factor": 1.25}},
        {"stretch": {"factor": 1.15}},
        {"translate": {"fraction": 0.1}},
        {"rotate": {"degrees": 20}},
        {"colour_jitter": {"brightness": 0.3, "contrast": 0.3, "saturation": 0.3}},
    ]

    letterbox = True
    preview_width = 200

    def sample(self, example: Example, image: Any, classes: list[str]) -> Sample:
        points, record = places_of(example, classes), example.record
        return Sample(image, record.width, record.height, points=points, partners=partners_of(example, classes))

    def preview(self, view: View, classes: list[str]) -> Image.Image:
        return with_points(Image.fromarray(view.image), view.points)
