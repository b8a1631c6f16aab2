"""The losses of both stages of Faster R-CNN."""

from collections.abc import Sequence

import keras
import numpy as np
import tensorflow as tf

from convpipe.components.data.examples import Example
from convpipe.components.ops.boxes import area, intersection, iou
from convpipe.components.ops.regions import encode_boxes
from convpipe.components.tasks.base.network import Tensors
from convpipe.components.tasks.base.objective import DefaultRecipe, Losses, Objective, default_epochs
from convpipe.components.tasks.detect.faster_rcnn import CODE_WEIGHTS, FasterRcnn
from convpipe.components.tasks.detect.matching import VisibleBoxes, match, padded
from convpipe.components.transforms.base import View

TRAINED_PROPOSALS, TRAINED_TRUTHS = 64, 32  # regions of an image that the head learns from
FOCAL_GAMMA = 2.0
OBJECT_IOU = 0.5
BOX_WEIGHT = 0.5


class FasterRcnnObjective(Objective[FasterRcnn]):
    def recipe(self, examples: Sequence[Example], device: str) -> DefaultRecipe:
        epochs = default_epochs(self.spec, len(examples), device, 450, 80)
        return DefaultRecipe(epochs, 16 if device == "gpu" else 8, 3e-3, 0.05, backbone_rate=0.1)

    def targets(self, examples: Sequence[Example], views: Sequence[View]) -> dict[str, np.ndarray]:
        priors = self.network.priors
        shown = [VisibleBoxes.of(view) for view in views]
        objectness, codes = (
            np.zeros((len(views), len(priors)), np.int32),
            np.zeros((len(views), *priors.shape), np.float32),
        )
        for row, (boxes, _, ignored) in enumerate(shown):
            owner, is_object, is_background = match(priors, boxes, ignored, 0.5, 0.35)
            objectness[row] = np.where(is_object, 1, is_background - 1)
            codes[row, is_object] = encode_boxes(boxes[owner[is_object]], priors[is_object])
        # A crowded image shows another part of its boxes each time: their order follows the augmentation.
        some = [one.boxes[np.argsort(one.boxes[:, 0] % 1)] for one in shown]
        fields = {
            name: padded(parts, max(1, *map(len, parts)))
            for name, parts in zip(VisibleBoxes._fields, zip(*shown, strict=True), strict=True)
        }
        return fields | {"objectness": objectness, "codes": codes, "given": padded(some, TRAINED_TRUTHS)}

    def losses(self, model: keras.Model, outputs: list[tf.Tensor], targets: Tensors) -> Losses:
        """The head also learns from the true boxes, as the first proposals find nothing."""
        logits, codes = self.network.first_stage(outputs)
        given = tf.ensure_shape(targets["given"], [None, TRAINED_TRUTHS, 4])
        regions = tf.concat([tf.stop_gradient(self.network.proposals(outputs, TRAINED_PROPOSALS)), given], axis=1)
        return region_losses(
            regions, *self.network.second_stage(model, outputs, regions), targets, self.network.details.class_weights
        ) | proposal_losses(logits, codes, targets["objectness"], targets["codes"])


def proposal_losses(logits: tf.Tensor, codes: tf.Tensor, objectness: tf.Tensor, target_codes: tf.Tensor) -> Losses:
    """`objectness` is 1 for an object, 0 for background and -1 for neither. A focal loss replaces sampling."""
    is_object, counts = tf.cast(objectness == 1, tf.float32), tf.cast(objectness >= 0, tf.float32)
    class_loss = (
        tf.nn.sigmoid_cross_entropy_with_logits(is_object, logits)
        * tf.abs(is_object - tf.sigmoid(logits)) ** FOCAL_GAMMA
    )
    box_loss, objects = tf.reduce_sum(tf.abs(codes - target_codes), axis=-1), tf.reduce_sum(is_object)
    return {
        "proposal": (tf.reduce_sum(counts * class_loss), objects),
        "proposal box": (tf.reduce_sum(is_object * box_loss), objects),
    }


def region_losses(
    regions: tf.Tensor, logits: tf.Tensor, codes: tf.Tensor, targets: Tensors, class_weights: list[float]
) -> Losses:
    """The second stage's losses for [batch, R, 4] regions. Padding boxes are empty, so they overlap nothing."""
    overlaps = iou(regions[:, :, None], targets["boxes"][:, None], keras.ops)
    nearest = tf.argmax(overlaps, axis=2)
    is_object = tf.reduce_max(overlaps, axis=2) >= OBJECT_IOU
    covered = tf.reduce_max(intersection(regions[:, :, None], targets["ignored"][:, None], keras.ops), axis=2)
    counts = is_object | (covered < 0.5 * area(regions))
    classes = tf.where(is_object, tf.gather(targets["classes"], nearest, batch_dims=1) + 1, 0)
    weights = tf.gather([1.0, *class_weights], classes) * tf.cast(counts, tf.float32)

    pairs = (tf.gather(targets["boxes"], nearest, batch_dims=1), regions)
    truth, references = (tf.where(is_object[..., None], boxes, [0.0, 0, 1, 1]) for boxes in pairs)
    box_loss = tf.reduce_sum(tf.abs(codes - encode_boxes(truth, references, CODE_WEIGHTS, keras.ops)), axis=-1)
    class_loss, of_objects = (
        tf.nn.sparse_softmax_cross_entropy_with_logits(classes, logits),
        tf.where(is_object, weights, 0.0),
    )
    return {
        "class": (2 * tf.reduce_sum(weights * class_loss), tf.reduce_sum(weights)),
        "box": (BOX_WEIGHT * tf.reduce_sum(of_objects * box_loss), tf.reduce_sum(of_objects)),
    }
