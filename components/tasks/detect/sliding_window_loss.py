"""Training the classifier of a sliding window, on crops of objects and of background."""

import zlib
from collections.abc import Sequence

import keras
import numpy as np
import tensorflow as tf

from convpipe.components.data.examples import Example
from convpipe.components.models.fusion import fused
from convpipe.components.ops.boxes import area, convert_boxes
from convpipe.components.ops.regions import encode_boxes
from convpipe.components.tasks.base.network import Tensors
from convpipe.components.tasks.base.objective import DefaultRecipe, Losses, Objective, default_epochs
from convpipe.components.tasks.detect.matching import VisibleBoxes, match, padded
from convpipe.components.tasks.detect.sliding_window import CODE_WEIGHTS, SlidingWindow
from convpipe.components.transforms.base import View

OBJECTS, RANDOM, HARD = 32, 32, 16  # crops of an image in a step; the last two kinds are background


class SlidingWindowObjective(Objective[SlidingWindow]):
    trains_on_features = False

    def recipe(self, examples: Sequence[Example], device: str) -> DefaultRecipe:
        return DefaultRecipe(default_epochs(self.spec, len(examples), device, 450, 80, from_scratch=1), 4, 4e-3, 0.05)

    def targets(self, examples: Sequence[Example], views: Sequence[View]) -> dict[str, np.ndarray]:
        rows = [self._chosen_windows(view) for view in views]
        objects, classes, codes, random, is_background = zip(*rows, strict=True)
        return {
            "windows": np.hstack([padded(objects, OBJECTS), padded(random, RANDOM)]),
            "classes": padded(classes, OBJECTS),
            "codes": padded(codes, OBJECTS),
            "is_background": np.stack(is_background),
        }

    def losses(self, model: keras.Model, outputs: list[tf.Tensor], targets: Tensors) -> Losses:
        """The hard negatives are the windows of background that the convolutional pass takes most for objects."""
        everywhere, *levels = outputs
        background_loss = tf.where(targets["is_background"], -tf.nn.log_softmax(everywhere[..., 4:])[..., 0], -1.0)
        worst, hard = tf.math.top_k(background_loss, min(HARD, background_loss.shape[1] or HARD))
        numbers = tf.concat([targets["windows"], tf.where(worst >= 0, hard, -1)], axis=1)
        predictions = fused(model)(self.network.windows.crops(levels, tf.maximum(numbers, 0)), training=True)
        predictions = tf.reshape(predictions, [tf.shape(numbers)[0], -1, predictions.shape[-1]])

        classes = tf.pad(targets["classes"] + 1, [(0, 0), (0, tf.shape(numbers)[1] - OBJECTS)])
        weights = tf.gather([1.0, *self.network.details.class_weights], classes) * tf.cast(numbers >= 0, tf.float32)
        # The sparse cross-entropy would check these dynamic shapes on the host at every step.
        class_loss = -tf.gather(tf.nn.log_softmax(predictions[..., 4:]), classes, batch_dims=2)
        box_loss = tf.reduce_sum(tf.abs(predictions[:, :OBJECTS, :4] - targets["codes"]), axis=-1)
        return {
            "class": (2 * tf.reduce_sum(weights * class_loss), tf.reduce_sum(weights)),
            "box": (tf.reduce_sum(weights[:, :OBJECTS] * box_loss) / 2, tf.reduce_sum(weights[:, :OBJECTS])),
        }

    def _chosen_windows(self, view: View) -> tuple[np.ndarray, ...]:
        """Windows are square, so an object is matched as the square of its area."""
        boxes, classes, ignored = VisibleBoxes.of(view)
        centred = convert_boxes(boxes, "xyxy", "cxcywh")
        centred[:, 2:] = area(boxes)[:, None] ** 0.5
        priors = self.network.windows.priors
        owner, is_object, is_background = match(priors, convert_boxes(centred, "cxcywh", "xyxy"), ignored, 0.5, 0.35)
        generator = np.random.default_rng(zlib.crc32(view.image.tobytes()))  # a batch stays a function of the step
        objects = np.flatnonzero(is_object)
        priority = (
            generator.exponential(size=len(objects)) * np.bincount(owner[objects])[owner[objects]]
        )  # each box alike
        objects = objects[np.argsort(priority)[:OBJECTS]]
        codes = encode_boxes(boxes[owner[objects]], priors[objects], CODE_WEIGHTS)
        random = generator.permutation(np.flatnonzero(is_background))[:RANDOM]
        return objects.astype(np.int32), classes[owner[objects]], codes, random.astype(np.int32), is_background
