"""The report's pictures for a style network."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from PIL import Image

from convpipe.components.data.storage.packs import Packs
from convpipe.components.figures.blocks import Block, PictureGrid, picture
from convpipe.components.figures.drawing import side_by_side
from convpipe.components.tasks.base.evaluator import EvalSet
from convpipe.components.tasks.base.reporter import Reporter
from convpipe.components.tasks.style.models import StyleDetails
from convpipe.components.tasks.style.prediction import StylizedImage

if TYPE_CHECKING:
    import keras

    from convpipe.components.tasks.base.network import Network

PREVIEW_SIDE, SHOWN = 384, 8


class StyleReporter(Reporter[StylizedImage]):
    def explain_model(
        self, network: Network, model: keras.Model, eval_set: EvalSet[StylizedImage], packs: Packs
    ) -> list[Block]:
        from convpipe.components.tasks.style.network import to_pixels

        forward, pairs = network.forward(model), []
        for example in eval_set.examples[:SHOWN]:
            before = packs.thumbnail(example.record, PREVIEW_SIDE)
            after = np.asarray(to_pixels(forward(np.asarray(before, np.float32)[None])))[0]
            pairs.append(picture(side_by_side(before, Image.fromarray(after.round().astype(np.uint8))), example.name))
        painting = network.spec.details.as_type(StyleDetails).painting()
        return [
            PictureGrid("Before and after", pairs, "Photos that the model did not train on.", 510),
            PictureGrid("The style", [picture(painting)], width=PREVIEW_SIDE),
        ]
