"""A detector's labels and inputs."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import ClassVar

from convpipe.components.data.examples import Example, Index
from convpipe.components.data.storage.packs import Packs
from convpipe.components.modalities.any_size import ShortSideImages
from convpipe.components.modalities.base import Modality
from convpipe.components.ops.canvas import Canvas
from convpipe.components.tasks.base.boxes import BoxLabels, BoxPreprocessor
from convpipe.components.tasks.base.spec import ModelSpec
from convpipe.components.tasks.detect.models import DETR, FAR_LARGER, LARGER_THAN_A_TILE, DetectorDetails
from convpipe.components.tasks.detect.tiling import Tiles
from convpipe.components.tasks.detect.training_tiles import cut_into_tiles
from convpipe.components.terminal import progress


class DetectionLabels(BoxLabels):
    def can_evaluate(self, examples: Sequence[Example]) -> bool:
        return any(not box.is_optional for example in examples for box in example.labels.boxes)


class DetectionPreprocessor(BoxPreprocessor):
    # No flip, which would mix up classes such as left and right arrows, and no rotation, which loosens boxes.

    default_augment: ClassVar = [
        "mosaic",
        {"scale": {"factor": 1.4}},
        {"stretch": {"factor": 1.3}},
        {"translate": {"fraction": 0.1}},
        {"colour_jitter": {"brightness": 0.2, "contrast": 0.2, "saturation": 0.2}},
    ]

    joins = ("tiles", "blend")

    def serving_modality(self, spec: ModelSpec) -> Modality:
        return ShortSideImages(spec.input_size, decoding=spec.decoding) if spec.name == DETR else self.modality(spec)

    def multi_pass(self, spec: ModelSpec) -> Tiles | None:
        if not getattr(spec.details, "scale", None):
            return None
        details, (height, width) = spec.details.as_type(DetectorDetails), spec.input_size
        least_zoom = LARGER_THAN_A_TILE if details.trains_on_tiles else FAR_LARGER
        canvas = Canvas(height, width, self.letterbox)
        return Tiles(canvas, details.scale or 1, least_zoom, details.most_detections, details.largest_side)

    def for_training(self, spec: ModelSpec, index: Index, packs: Packs, scratch: Path) -> tuple[Index, Packs]:
        if not ((tiles := self.multi_pass(spec)) and spec.details.as_type(DetectorDetails).trains_on_tiles):
            return index, packs
        used = [example for example in index.examples if example.split != "test"]
        examples, packs = cut_into_tiles(used, tiles, spec.decoding, packs, scratch)
        progress.note(f"the objects are small, so it trains and validates on {len(examples):,} tiles")
        return replace(index, examples=examples), packs
