"""The losses of a two-stage detector's head."""

import keras
import tensorflow as tf

from components.ops.boxes import area, intersection, iou
from components.ops.regions import encode_boxes
from components.tasks.method import Losses

CODE_WEIGHTS = (10.0, 10.0, 5.0, 5.0)
OBJECT_IOU = 0.5
BOX_WEIGHT = 0.5


def region_losses(
    regions: tf.Tensor, logits: tf.Tensor, codes: tf.Tensor, targets: dict[str, tf.Tensor], class_weights: list[float]
) -> Losses:
    """For [batch, R, 4] regions. Empty ones, which fill up regions and targets alike, overlap nothing."""
    overlaps = iou(regions[:, :, None], targets["boxes"][:, None], keras.ops)
    nearest = tf.argmax(overlaps, axis=2)
    is_object = tf.reduce_max(overlaps, axis=2) >= OBJECT_IOU
    covered = tf.reduce_max(intersection(regions[:, :, None], targets["ignored"][:, None], keras.ops), axis=2)
    counts = is_object | (covered < 0.5 * area(regions))
    classes = tf.where(is_object, tf.gather(targets["classes"], nearest, batch_dims=1) + 1, 0)
    weights = tf.gather([1.0, *class_weights], classes) * tf.cast(counts, tf.float32)

    pairs = (tf.gather(targets["boxes"], nearest, batch_dims=1), regions)
    truth, references = (tf.where(is_object[..., None], boxes, [0.0, 0, 1, 1]) for boxes in pairs)
    misfit = tf.reduce_sum(tf.abs(codes - encode_boxes(truth, references, CODE_WEIGHTS, keras.ops)), axis=-1)
    wrong, of_objects = (
        tf.nn.sparse_softmax_cross_entropy_with_logits(classes, logits),
        tf.where(is_object, weights, 0.0),
    )
    return {
        "class": (2 * tf.reduce_sum(weights * wrong), tf.reduce_sum(weights)),
        "box": (BOX_WEIGHT * tf.reduce_sum(of_objects * misfit), tf.reduce_sum(of_objects)),
    }
