"""The region proposals of a two-stage detector: choosing them, learning them, and how many objects they find."""

from collections.abc import Callable, Sequence

import numpy as np
import tensorflow as tf

from components.data.examples import Example
from components.data.packs import Packs
from components.figures.blocks import Block, table
from components.ops.boxes import box_iou
from components.tasks.method import Losses, Method

CANDIDATES_PER_PROPOSAL, SUPPRESSION_IOU = 6, 0.7
FOCUS = 2.0


def propose(boxes: tf.Tensor, logits: tf.Tensor, count: int) -> tf.Tensor:
    """For one image."""
    best, chosen = tf.math.top_k(logits, min(CANDIDATES_PER_PROPOSAL * count, logits.shape[0]))
    boxes = tf.gather(boxes, chosen)
    kept, found = tf.raw_ops.NonMaxSuppressionV4(
        boxes=boxes,
        scores=tf.sigmoid(best),
        max_output_size=count,
        iou_threshold=SUPPRESSION_IOU,
        score_threshold=0.0,
        pad_to_max_output_size=True,
    )
    return tf.where((tf.range(count) < found)[:, None], tf.gather(boxes, tf.ensure_shape(kept, [count])), 0.0)


def proposal_losses(logits: tf.Tensor, codes: tf.Tensor, kinds: tf.Tensor, wanted: tf.Tensor) -> Losses:
    """`kinds` is 1 for an object, 0 for background and -1 for neither. A focal loss takes the place of sampling."""
    is_object, counts = tf.cast(kinds == 1, tf.float32), tf.cast(kinds >= 0, tf.float32)
    wrong = tf.nn.sigmoid_cross_entropy_with_logits(is_object, logits) * tf.abs(is_object - tf.sigmoid(logits)) ** FOCUS
    misfit, objects = tf.reduce_sum(tf.abs(codes - wanted), axis=-1), tf.reduce_sum(is_object)
    return {
        "proposal": (tf.reduce_sum(counts * wrong), objects),
        "proposal box": (tf.reduce_sum(is_object * misfit), objects),
    }


def describe_recall(
    proposals: Callable[[tf.Tensor], tf.Tensor], method: Method, examples: Sequence[Example], packs: Packs
) -> list[Block]:
    kind, ranks = method.kind, {0.5: list[float](), 0.7: list[float]()}
    traced = tf.function(proposals, input_signature=[tf.TensorSpec([None, *kind.shape])], autograph=False)
    for part in (examples[start : start + kind.batch_size] for start in range(0, len(examples), kind.batch_size)):
        canvases = np.stack([kind.on_canvas(kind.stored(packs, one.record)) for one in part]).astype(np.float32)
        for example, regions in zip(part, traced(canvases).numpy(), strict=True):
            scale = method.canvas.extent(example.record.height, example.record.width)[1] / example.record.width
            truth = [box.corners for box in example.labels.boxes if not box.is_optional]
            overlap = box_iou(np.array(truth) * scale, regions)
            for least, found in ranks.items():
                found += np.where(overlap.max(axis=1) >= least, (overlap >= least).argmax(axis=1), np.inf).tolist()
    rows = [
        [count, *(float(np.mean(np.less(found, count))) for found in ranks.values())]
        for count in (10, 50, len(regions))
    ]
    caption = "The share of the objects that the first stage finds. What it misses, the second never sees."
    return [table("Recall of the proposals", ["proposals an image", *(f"at IoU {n}" for n in ranks)], rows, caption)]
