"""A style network learns from any photos, and predicts on them at their own size."""

from collections.abc import Sequence
from dataclasses import replace
from typing import ClassVar

from convpipe.components.data.examples import UNLABELLED, Example, Labels
from convpipe.components.modalities.base import Modality
from convpipe.components.tasks.base.labels import Checked, LabelHandler
from convpipe.components.tasks.base.preprocessor import Preprocessor
from convpipe.components.tasks.base.spec import ModelSpec
from convpipe.components.tasks.style.full_size import FullSizeImages


class NoLabels(LabelHandler):
    label_type = UNLABELLED
    requirement = "It takes at least three different photos."

    def validate(self, examples: Sequence[Example]) -> Checked:
        return [replace(example, labels=Labels()) for example in examples], []


class StylePreprocessor(Preprocessor):
    default_augment: ClassVar = ["flip", {"crop": {"area": 0.4}}, {"colour_jitter": {"brightness": 0.3, "hue": 180}}]

    def serving_modality(self, spec: ModelSpec) -> Modality:
        return FullSizeImages(spec.input_size, decoding=spec.decoding)
