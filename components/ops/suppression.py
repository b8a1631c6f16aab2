"""Non-max suppression inside a TensorFlow graph, with fixed shapes and with operations that other runtimes have."""

from collections.abc import Callable

import keras
import numpy as np
import tensorflow as tf

from convpipe.components.ops.boxes import iou

CANDIDATES_PER_DETECTION = 16  # an object is found by up to nine slots
AVERAGED, VOTERS = 100, 1000  # so that averaging costs the same however crowded the images are


def each_image(
    function: Callable[..., tuple[tf.Tensor, ...]], batches: tuple[tf.Tensor, ...], dtypes: tuple[tf.DType, ...]
) -> tuple[tf.Tensor, ...]:
    if batches[0].shape[0] == 1:  # other runtimes have no loop
        return tuple(part[None] for part in function(*(batch[0] for batch in batches)))
    return tuple(tf.map_fn(lambda one: function(*one), batches, fn_output_signature=dtypes))


def suppress(
    boxes: tf.Tensor, scores: tf.Tensor, most: int, threshold: float, floor: float, keeps_apart: bool = True
) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor, tf.Tensor]:
    """One image's [N, 4] boxes and [N, classes] scores to `most` rows of boxes, scores and classes, and their count.

    Rows are best first, and zero after the count. Each of the best kept boxes becomes the mean of itself and those
    that it suppressed, weighted by score, which is steadier than any one of them.
    """
    count, classes = scores.shape
    scores, chosen = tf.math.top_k(tf.reshape(scores, [-1]), min(CANDIDATES_PER_DETECTION * most, count * classes))
    boxes, labels = tf.gather(boxes, chosen // classes), chosen % classes
    # Each class gets a patch of its own on a grid, so one pass suppresses within classes only.
    side = int(classes**0.5) + 1
    patch = tf.cast(tf.stack([labels % side, labels // side] * 2, axis=1), tf.float32)
    apart = boxes + patch * (tf.reduce_max(boxes) + 1)
    kept, found = tf.raw_ops.NonMaxSuppressionV4(
        boxes=apart,
        scores=scores,
        max_output_size=most,
        iou_threshold=threshold,
        score_threshold=floor,
        pad_to_max_output_size=True,
    )
    kept = tf.ensure_shape(kept, [most])
    near = iou(tf.gather(apart, kept[:AVERAGED])[:, None], apart[None, :VOTERS], keras.ops) > threshold
    weights = tf.cast(near, tf.float32) * scores[:VOTERS] ** 2
    merged = weights @ boxes[:VOTERS] / tf.maximum(tf.reduce_sum(weights, axis=1, keepdims=True), 1e-12)
    # A box stays where it is if the move would bring it too near to another of its class, moved or not.
    moved, slots = merged + tf.gather(apart - boxes, kept[:AVERAGED]), np.arange(most)
    others = tf.concat([moved, tf.gather(apart, kept)], axis=0)
    places = np.concatenate([slots[:AVERAGED], slots]).astype(np.int32)
    is_other = tf.logical_and(slots[:AVERAGED, None] != places, places < found)
    crowds = tf.reduce_any(is_other & (iou(moved[:, None], others[None], keras.ops) > threshold), axis=1)
    merged = tf.where(
        ((kept[:AVERAGED] < VOTERS) & ~(crowds & keeps_apart))[:, None], merged, tf.gather(boxes, kept[:AVERAGED])
    )
    merged = tf.concat([merged, tf.gather(boxes, kept[AVERAGED:])], axis=0)
    real = tf.range(most) < found
    return (
        tf.where(real[:, None], merged, 0.0),
        tf.where(real, tf.gather(scores, kept), 0.0),
        tf.where(real, tf.gather(labels, kept), 0),
        found,
    )
