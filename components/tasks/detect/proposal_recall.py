"""How many objects the first stage of Faster R-CNN finds."""

from collections.abc import Sequence

import keras
import numpy as np
import tensorflow as tf

from convpipe.components.data.examples import Example
from convpipe.components.data.storage.packs import Packs
from convpipe.components.figures.blocks import Block, table
from convpipe.components.ops.boxes import box_iou
from convpipe.components.tasks.detect.faster_rcnn import FasterRcnn


def describe_recall(network: FasterRcnn, model: keras.Model, examples: Sequence[Example], packs: Packs) -> list[Block]:
    modality, ranks = network.modality, {0.5: list[float](), 0.7: list[float]()}
    forward = network.forward(model)
    traced = tf.function(
        lambda canvases: network.proposals(forward(canvases)),
        input_signature=[tf.TensorSpec([None, *modality.shape])],
        autograph=False,
    )
    for part in (
        examples[start : start + modality.batch_size] for start in range(0, len(examples), modality.batch_size)
    ):
        canvases = np.stack([modality.on_canvas(modality.stored(packs, one.record)) for one in part]).astype(np.float32)
        for example, regions in zip(part, traced(canvases).numpy(), strict=True):
            scale = network.canvas.extent(example.record.height, example.record.width)[1] / example.record.width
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
