"""The perceptual loss of a style network, which sees patches of photos."""

from functools import cached_property

import numpy as np
import tensorflow as tf
from PIL import Image

from convpipe.components.ops import images
from convpipe.components.tasks.base.prediction import Outputs
from convpipe.components.tasks.base.spec import ModelSpec
from convpipe.components.tasks.style.models import StyleDetails
from convpipe.components.tasks.style.perceptual_loss import SMALLEST_SIDE, Grams, PerceptualLoss
from convpipe.components.tasks.style.settings import StyleOptions

PHOTO_PIXELS = 512 * 341  # the strokes get the size that `stylize` gives them on such a photo
PATCH_STRENGTH = 0.5  # at full strength, each small patch would have to look like the whole painting

SCORED_SIDE = 160


class PatchLoss:
    def __init__(self, spec: ModelSpec) -> None:
        self.spec = spec
        self._traced = tf.function(self.costs, input_signature=[tf.TensorSpec([1, None, None, 3])] * 2, autograph=False)

    def costs(self, pictures: tf.Tensor, contents: tf.Tensor) -> dict[str, tf.Tensor]:
        loss, grams = self._loss_and_grams
        return loss.costs(pictures, loss.content(contents), grams)

    def score(self, outputs: Outputs, values: np.ndarray) -> Outputs:
        """The costs of the middle of the picture."""
        after = images.decode(outputs["image_bytes"])
        before = Image.fromarray(np.asarray(values, np.uint8)).resize(after.size)
        side = [int(np.clip(side, SMALLEST_SIDE, SCORED_SIDE)) for side in after.size]
        corner = [(whole - part) // 2 for whole, part in zip(after.size, side, strict=True)]
        box = corner[0], corner[1], corner[0] + side[0], corner[1] + side[1]
        costs = self._traced(*(np.asarray(image.crop(box), np.float32)[None] for image in (after, before)))
        return {name: float(cost[0]) for name, cost in costs.items()}

    @cached_property
    def _loss_and_grams(self) -> tuple[PerceptualLoss, Grams]:
        with tf.init_scope():
            options = StyleOptions.model_validate(self.spec.options)
            loss = PerceptualLoss(options.model_copy(update={"strength": PATCH_STRENGTH * options.strength}))
            return loss, loss.grams([(self.spec.details.as_type(StyleDetails).painting(), 1)], PHOTO_PIXELS)
