"""A multi-label classifier's labels and inputs."""

from collections.abc import Sequence
from dataclasses import replace
from typing import ClassVar

from convpipe.components.data.examples import Example, Finding, Labels
from convpipe.components.errors import InputError
from convpipe.components.tasks.base.labels import Checked, LabelHandler
from convpipe.components.tasks.base.preprocessor import Preprocessor


class TagLabels(LabelHandler):
    label_type = "multilabel"
    class_noun = "label"

    def validate(self, examples: Sequence[Example]) -> Checked:
        """Data with one class an image will do too."""
        message = "It has no labels, so it is left out. Give it some."
        findings = [
            Finding("orphan", one.name, message) for one in examples if one.labels.tags is None and not one.labels.name
        ]
        kept = [one for one in examples if one.labels.tags is not None or one.labels.name]
        return [replace(one, labels=Labels(tags=tuple(one.labels.class_names()))) for one in kept], findings

    def restrict(self, examples: Sequence[Example], classes: Sequence[str]) -> list[Example]:
        known = set(classes)
        return [
            replace(one, labels=Labels(tags=tuple(filter(known.__contains__, one.labels.class_names()))))
            for one in examples
        ]

    def check_classes(self, classes: list[str]) -> None:
        if not classes:
            raise InputError("no image has a label. Give some.")

    def can_evaluate(self, examples: Sequence[Example]) -> bool:
        return any(example.labels.tags for example in examples)


class TagPreprocessor(Preprocessor):
    # No crop, which could cut off the one place that a label is for.
    default_augment: ClassVar = [{"rotate": {"degrees": 5}}, "colour_jitter"]
