"""The losses of the YOLO detector.

Each box is learnt by the few of its candidate slots that predict it best, by score and overlap together (task-aligned
assignment; Feng et al., 2021). A slot's target score is that quality, so that scores rank boxes by how well they fit.
Only candidates are looked at, so the cost grows with the boxes, not with boxes times slots.
"""

import keras
import tensorflow as tf

from components.ops.boxes import ciou, iou
from components.tasks.method import Losses

SLOTS_PER_BOX = 8
OVERLAP_POWER = 2.0
BOX_WEIGHT = 2.5
OBJECT_WEIGHT = 4.0  # in slots of background


def yolo_losses(
    boxes: tf.Tensor, logits: tf.Tensor, targets: dict[str, tf.Tensor], class_weights: list[float]
) -> Losses:
    """`boxes` is [batch, slots, 4] and `logits` is [batch, slots, classes]; `Yolo.targets` gives the rest."""
    count, classes = logits.shape[1:]
    real = tf.where(targets["classes"] >= 0)  # (image, box) of all that is not padding
    truth, labels, slots, suits, own = (
        tf.gather_nd(targets[name], real) for name in ("boxes", "classes", "slots", "suits", "own")
    )
    slots += tf.cast(real[:, :1], tf.int32) * count
    cells = slots * classes + labels[:, None]
    predicted, logits = tf.gather(tf.reshape(boxes, [-1, 4]), slots), tf.reshape(logits, [-1])

    overlap = iou(tf.stop_gradient(predicted), truth[:, None], keras.ops)
    scores = tf.sigmoid(tf.gather(tf.stop_gradient(logits), cells))
    quality = _assign(overlap, scores, slots, suits, own, tf.size(logits) // classes)

    # Each box weighs the same, however many slots learn it: small ones have few. Then rare classes weigh more.
    mass = tf.maximum(tf.reduce_sum(quality, axis=1, keepdims=True), 0.5)
    weights = tf.gather(class_weights, labels)[:, None] * OBJECT_WEIGHT / mass
    total = tf.reduce_sum(weights * quality)

    wanted = tf.math.unsorted_segment_sum(quality, cells, tf.size(logits))
    counts = tf.cast(~tf.repeat(tf.reshape(targets["ignored"], [-1]), classes), tf.float32)
    counts = tf.maximum(counts, tf.math.unsorted_segment_sum(weights * quality, cells, tf.size(logits)))
    each = tf.nn.sigmoid_cross_entropy_with_logits(wanted, logits)
    misfit = 1 - ciou(predicted, truth[:, None], keras.ops)
    return {
        "class": (tf.reduce_sum(counts * each), total),
        "box": (BOX_WEIGHT * tf.reduce_sum(weights * quality * misfit), total),
    }


def _assign(
    overlap: tf.Tensor, scores: tf.Tensor, slots: tf.Tensor, suits: tf.Tensor, own: tf.Tensor, count: tf.Tensor
) -> tf.Tensor:
    """[boxes, candidates]: the target score of each candidate, 0 for those that are not chosen."""
    alignment = tf.where(suits, tf.sqrt(scores) * (overlap + 0.01) ** OVERLAP_POWER + 1e-20, 0.0)
    bar = tf.math.top_k(alignment, SLOTS_PER_BOX).values[:, -1:]
    chosen = own | (suits & (alignment >= bar))
    # A slot that two boxes chose goes to the one that it overlaps more, and among equals to the later.
    claims = tf.where(chosen, overlap, -1.0)
    chosen &= claims >= tf.gather(tf.math.unsorted_segment_max(claims, slots, count), slots)
    numbers = tf.where(chosen, tf.range(tf.shape(slots)[0])[:, None], -1)
    chosen &= numbers >= tf.gather(tf.math.unsorted_segment_max(numbers, slots, count), slots)

    alignment, overlap = tf.where(chosen, alignment, 0.0), tf.where(chosen, overlap, 0.0)
    best = tf.maximum(tf.reduce_max(overlap, axis=1, keepdims=True), 0.2)  # a box that is missed must still pull
    quality = best * tf.math.divide_no_nan(alignment, tf.reduce_max(alignment, axis=1, keepdims=True))
    return tf.where(own, tf.maximum(quality, 0.05), quality)
