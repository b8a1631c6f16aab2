"""How an example becomes the network's input."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from PIL import Image

from convpipe.components.data.examples import Example, Index
from convpipe.components.data.storage.packs import Packs
from convpipe.components.figures.values import array_picture
from convpipe.components.modalities import MODALITIES
from convpipe.components.modalities.base import Modality
from convpipe.components.tasks.base.multi_pass import MultiPass
from convpipe.components.tasks.base.spec import ModelSpec
from convpipe.components.transforms.base import Sample, View


class Preprocessor:
    default_augment: ClassVar[Sequence[Any]] = ()  # as the config's `augment` list
    letterbox: ClassVar[bool] = False  # images keep their shape on the canvas
    joins: ClassVar[tuple[str, ...]] = ()  # the labels survive "tiles" (mosaic) or a "blend" (mixup)
    preview_width: ClassVar[int] = 150  # of a picture in the report

    def modality(self, spec: ModelSpec) -> Modality:
        """How inputs are decoded and resized for training."""
        return MODALITIES[spec.modality](spec.input_size, spec.channels, self.letterbox, spec.decoding)

    def serving_modality(self, spec: ModelSpec) -> Modality:
        """The same for the export."""
        return self.modality(spec)

    def multi_pass(self, spec: ModelSpec) -> MultiPass | None:
        """For the images that one pass of the network cannot answer."""
        return None

    def for_training(self, spec: ModelSpec, index: Index, packs: Packs, scratch: Path) -> tuple[Index, Packs]:
        """The examples as training sees them, and where they are stored. The folder lasts as long as the training."""
        return index, packs

    def sample(self, example: Example, image: Any, classes: list[str]) -> Sample:
        """The image with whatever an augmentation has to move."""
        return Sample(image, example.record.width, example.record.height)

    def preview(self, view: View, classes: list[str]) -> Image.Image:
        """An augmented sample with its labels drawn."""
        return Image.fromarray(view.image) if view.image.dtype == np.uint8 else array_picture(view.image)

    def augment_for(self, modality: str) -> list[Any]:
        """The default augmentation. Signals and volumes have their own."""
        return list(MODALITIES[modality].default_augment or self.default_augment)
