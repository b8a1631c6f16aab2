"""The losses of the YOLO detector.

Each box is learnt by the few of its candidate slots that predict it best, by score and overlap together (task-aligned
assignment; Feng et al., 2021). A slot's target score is that quality, so that scores rank boxes by how well they fit.
Only candidates are looked at, so the cost grows with the boxes, not with boxes times slots.
"""

from collections.abc import Callable, Sequence

import keras
import numpy as np
import tensorflow as tf

from convpipe.components.data.examples import Example
from convpipe.components.ops.boxes import ciou, iou
from convpipe.components.tasks.base.network import Tensors
from convpipe.components.tasks.base.objective import DefaultRecipe, Losses, Objective, default_epochs
from convpipe.components.tasks.detect.matching import VisibleBoxes, padded
from convpipe.components.tasks.detect.yolo import Yolo
from convpipe.components.transforms.base import View

SLOTS_PER_BOX = 8
OVERLAP_POWER = 2.0  # beta in the alignment, score ** 0.5 * IoU ** beta
BOX_WEIGHT = 2.5
OBJECT_WEIGHT = 4.0  # an object weighs as much as this many slots of background


SideLoss = Callable[[tf.Tensor, tf.Tensor], tf.Tensor]  # of [boxes, candidates] slots, given the [boxes, 4] truth


class YoloObjective(Objective[Yolo]):
    def recipe(self, examples: Sequence[Example], device: str) -> DefaultRecipe:
        epochs = default_epochs(self.spec, len(examples), device, 450, 80)
        if device == "gpu":
            return DefaultRecipe(epochs, 16, 3e-3, 0.05, backbone_rate=0.08)
        return DefaultRecipe(epochs, 8, 6e-3, 0.05, backbone_rate=0.08)

    def targets(self, examples: Sequence[Example], views: Sequence[View]) -> dict[str, np.ndarray]:
        """Padded to the batch's fullest image, so there is no limit on the boxes of one."""
        rows, ignored = [], []
        grid = self.network.grid
        for shown in map(VisibleBoxes.of, views):
            slots, eligible, reserved = grid.candidates(shown.boxes.astype(float))
            rows.append((shown.boxes, shown.classes, slots.astype(np.int32), eligible, reserved))
            ignored.append(grid.inside(shown.ignored))
        columns = zip(("boxes", "classes", "slots", "eligible", "reserved"), zip(*rows, strict=True), strict=True)
        return {name: padded(arrays) for name, arrays in columns} | {"ignored": np.stack(ignored)}

    def losses(self, model: keras.Model, outputs: list[tf.Tensor], targets: Tensors) -> Losses:
        return yolo_losses(*self.network.decode(outputs), targets, self.network.details.class_weights)


def yolo_losses(
    boxes: tf.Tensor, logits: tf.Tensor, targets: Tensors, class_weights: list[float], side_loss: SideLoss | None = None
) -> Losses:
    """`boxes` is [batch, slots, 4] and `logits` is [batch, slots, classes]; `YoloObjective.targets` gives the rest."""
    count, classes = logits.shape[1:]
    real = tf.where(targets["classes"] >= 0)  # (image, box) of all that is not padding
    truth, labels, slots = (tf.gather_nd(targets[name], real) for name in ("boxes", "classes", "slots"))
    eligible, reserved = (  # a GPU gathers no booleans
        tf.gather_nd(tf.cast(targets[name], tf.float32), real) > 0 for name in ("eligible", "reserved")
    )
    slots += tf.cast(real[:, :1], tf.int32) * count
    cells = slots * classes + labels[:, None]
    predicted, logits = tf.gather(tf.reshape(boxes, [-1, 4]), slots), tf.reshape(logits, [-1])

    overlap = iou(tf.stop_gradient(predicted), truth[:, None], keras.ops)
    scores = tf.sigmoid(tf.gather(tf.stop_gradient(logits), cells))
    quality = _assign(overlap, scores, slots, eligible, reserved, tf.size(logits) // classes)

    # Each box weighs the same, however many slots learn it: small ones have few. Then rare classes weigh more.
    box_quality = tf.maximum(tf.reduce_sum(quality, axis=1, keepdims=True), 0.5)
    weights = tf.gather(class_weights, labels)[:, None] * OBJECT_WEIGHT / box_quality
    total = tf.reduce_sum(weights * quality)

    target_scores = tf.math.unsorted_segment_sum(quality, cells, tf.size(logits))
    slot_weights = tf.cast(~tf.repeat(tf.reshape(targets["ignored"], [-1]), classes), tf.float32)
    slot_weights = tf.maximum(slot_weights, tf.math.unsorted_segment_sum(weights * quality, cells, tf.size(logits)))
    class_loss = tf.nn.sigmoid_cross_entropy_with_logits(target_scores, logits)
    box_loss = 1 - ciou(predicted, truth[:, None], keras.ops)
    sides = {"sides": (tf.reduce_sum(weights * quality * side_loss(slots, truth)), total)} if side_loss else {}
    return sides | {
        "class": (tf.reduce_sum(slot_weights * class_loss), total),
        "box": (BOX_WEIGHT * tf.reduce_sum(weights * quality * box_loss), total),
    }


def _assign(
    overlap: tf.Tensor, scores: tf.Tensor, slots: tf.Tensor, eligible: tf.Tensor, reserved: tf.Tensor, count: tf.Tensor
) -> tf.Tensor:
    """[boxes, candidates]: the target score of each candidate, 0 for those that are not chosen."""
    alignment = tf.where(eligible, tf.sqrt(scores) * (overlap + 0.01) ** OVERLAP_POWER + 1e-20, 0.0)
    kth_best = tf.math.top_k(alignment, SLOTS_PER_BOX).values[:, -1:]
    chosen = reserved | (eligible & (alignment >= kth_best))
    # A slot that two boxes chose goes to the one that it overlaps more, and among equals to the later.
    claims = tf.where(chosen, overlap, -1.0)
    chosen &= claims >= tf.gather(tf.math.unsorted_segment_max(claims, slots, count), slots)
    numbers = tf.where(chosen, tf.range(tf.shape(slots)[0])[:, None], -1)
    chosen &= numbers >= tf.gather(tf.math.unsorted_segment_max(numbers, slots, count), slots)

    alignment, overlap = tf.where(chosen, alignment, 0.0), tf.where(chosen, overlap, 0.0)
    best = tf.maximum(tf.reduce_max(overlap, axis=1, keepdims=True), 0.2)  # a box that is missed must still pull
    quality = best * tf.math.divide_no_nan(alignment, tf.reduce_max(alignment, axis=1, keepdims=True))
    return tf.where(reserved, tf.maximum(quality, 0.05), quality)
