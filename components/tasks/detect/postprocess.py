"""From any detector's scored boxes on the canvas to the export's outputs."""

from typing import Any

import tensorflow as tf

from convpipe.components.ops.canvas import Canvas
from convpipe.components.ops.suppression import each_image, suppress
from convpipe.components.tasks.base.network import Tensors
from convpipe.components.tasks.detect.models import DetectorDetails
from convpipe.components.tasks.detect.prediction import LEAST_SCORE, SUPPRESSION_IOU


def detections(
    boxes: tf.Tensor, scores: tf.Tensor, sizes: tf.Tensor, canvas: Canvas, details: DetectorDetails, threshold: Any
) -> Tensors:
    """Clip and suppress [batch, N, 4] boxes with [batch, N, classes] scores, and scale them to the originals."""
    # An export of format 1 has no scale. Its SavedModel lets averaged boxes meet, and so must what it is converted to.
    most, keeps_apart = details.most_detections, details.scale is not None
    height, width = canvas.extent(sizes[:, 0], sizes[:, 1])
    extents = tf.cast(tf.stack([width, height] * 2, axis=1), tf.float32)[:, None]
    boxes = tf.minimum(tf.maximum(boxes, 0.0), extents)
    in_image = tf.reduce_all(boxes[..., 2:] > boxes[..., :2], axis=-1, keepdims=True)  # not all in the padding
    scores *= tf.cast(in_image, tf.float32)  # a product, so that NaN stays NaN
    dtypes = tf.float32, tf.float32, tf.int32, tf.int32
    boxes, scores, classes, count = each_image(
        lambda *one: suppress(one[0], one[1], most, SUPPRESSION_IOU, LEAST_SCORE, keeps_apart), (boxes, scores), dtypes
    )
    originals = tf.cast(tf.tile(sizes[:, ::-1], [1, 2]), tf.float32)[:, None]
    real = tf.sequence_mask(count, most)
    return {
        "boxes": tf.minimum(boxes / extents, 1.0) * originals,
        "scores": scores,
        "labels": tf.where(real, classes, -1),
        "count": count,
        "confident": tf.reduce_sum(tf.cast(real & (scores >= threshold), tf.int32), axis=1),
    }
