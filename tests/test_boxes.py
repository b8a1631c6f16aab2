import keras
import numpy as np
import pytest
import tensorflow as tf
from pycocotools import mask

from convpipe import ops
from convpipe.components.ops.boxes import FORMS, ciou, iou
from convpipe.components.ops.suppression import suppress
from convpipe.components.tasks.detect.grid import Grid
from convpipe.components.tasks.detect.yolo_loss import yolo_losses


def random_boxes(generator, count, side=100):
    start = generator.uniform(0, side * 0.6, (count, 2))
    return np.hstack([start, start + generator.uniform(2, side * 0.4, (count, 2))])


def test_conversions():
    same = {"xyxy": [10, 20, 50, 80], "xywh": [10, 20, 40, 60], "cxcywh": [30, 50, 40, 60]}
    for source in FORMS:
        for target in FORMS:
            assert ops.convert_boxes([same[source]], source, target).tolist() == [same[target]]
            assert ops.convert_boxes([], source, target).shape == (0, 4)


def test_iou_equals_pycocotools():
    a, b = random_boxes(np.random.default_rng(0), 40), random_boxes(np.random.default_rng(1), 30)
    expected = mask.iou(ops.convert_boxes(a, "xyxy", "xywh"), ops.convert_boxes(b, "xyxy", "xywh"), [0] * 30)
    assert np.allclose(ops.box_iou(a, b), expected) and ops.box_iou([], b).shape == (0, 30)
    assert ops.box_iou([[1, 1, 1, 1]], [[1, 1, 1, 1]]).item() == 0


def test_giou_and_ciou_of_a_worked_example():
    # They share 2 of a union of 10, inside a 3x4 box; the centres are (1, 1) apart; the shapes are 1:1 and 1:2.
    a, b = [[0, 0, 2, 2]], [[1, 0, 3, 4]]
    assert ops.box_iou(a, b, "giou").item() == pytest.approx(0.2 - 2 / 12)
    shape = 4 / np.pi**2 * (np.arctan(1) - np.arctan(0.5)) ** 2
    assert ops.box_iou(a, b, "ciou").item() == pytest.approx(0.2 - 2 / 25 - shape**2 / (0.8 + shape))


def test_ciou_has_finite_gradients_also_for_equal_and_distant_boxes():
    boxes = tf.Variable([[0.0, 0, 2, 2], [50, 50, 52, 53]])
    with tf.GradientTape() as tape:
        overlap = ciou(boxes, tf.constant([[0.0, 0, 2, 2]]), keras.ops)
    gradients = tape.gradient(overlap, boxes).numpy()
    assert overlap[0] == 1 and np.isfinite(gradients).all() and gradients[1].sum() < 0


@pytest.mark.parametrize("seed", range(5))
def test_suppression_equals_tensorflows_within_each_class(seed):
    generator = np.random.default_rng(seed)
    boxes, scores = random_boxes(generator, 150).astype("float32"), generator.random(150, "float32")
    classes = generator.integers(5, size=150)
    members = [np.flatnonzero(classes == kind) for kind in range(5)]
    expected = np.concatenate([own[tf.image.non_max_suppression(boxes[own], scores[own], 150, 0.3)] for own in members])
    kept = ops.non_max_suppression(boxes, scores, classes, 0.3)
    assert kept.tolist() == sorted(expected, key=lambda number: -scores[number])

    found, their_scores, labels, count = suppress(
        tf.constant(boxes), tf.one_hot(classes, 5) * scores[:, None], 200, 0.3, 1e-6
    )
    assert count == len(kept) and np.array_equal(their_scores[:count], scores[kept])
    assert np.array_equal(labels[:count], classes[kept]) and not found[count:].numpy().any()
    assert iou(found[:count].numpy(), boxes[kept]).min() > 0.3


def test_anchors_find_the_sizes_that_there_are():
    generator, sizes = np.random.default_rng(0), np.array([[8, 8], [10, 40], [60, 15], [200, 180]])
    noisy = sizes.repeat(200, axis=0) * np.exp(generator.normal(0, 0.08, (800, 2)))
    assert ops.fit_anchors(noisy, 4) == pytest.approx(sizes, rel=0.03)
    assert ops.fit_anchors([[5, 7]], 3) == pytest.approx(np.array([[5, 7]] * 3))


GRID = Grid(128, 160, (8, 16, 32), np.array([[8, 8], [12, 16], [24, 20], [30, 40], [70, 50], [90, 100.0]]))


def pulled_slots(boxes):
    """The slots whose scores the loss raises, for each box; each box has a class of its own."""
    slots, eligible, reserved = GRID.candidates(boxes)
    targets = {
        "boxes": boxes.astype("float32"),
        "classes": np.arange(len(boxes), dtype="int32"),
        "slots": slots.astype("int32"),
    }
    targets |= {"eligible": eligible, "reserved": reserved, "ignored": GRID.inside(np.zeros((0, 4)))}
    logits = tf.Variable(tf.fill([1, len(GRID.priors), len(boxes)], -6.0))
    with tf.GradientTape() as tape:
        losses = yolo_losses(
            tf.constant(GRID.priors[None], tf.float32),
            logits,
            {k: v[None] for k, v in targets.items()},
            [1.0] * len(boxes),
        )
    return [set(np.flatnonzero(column < 0)) for column in tape.gradient(losses["class"][0], logits).numpy()[0].T]


def test_objects_in_one_cell_all_survive():
    pulled = pulled_slots(np.array([[40, 40, 50, 50], [40, 40, 50, 50], [42, 41, 48, 47], [43, 43, 45, 45.0]]))
    assert all(pulled) and sum(map(len, pulled)) == len(set().union(*pulled))


def test_hundreds_of_boxes_all_survive():
    start = np.random.default_rng(0).uniform(0, (150, 118), (400, 2))
    assert all(pulled_slots(np.hstack([start, start + 9])))


def test_suppression_keeps_every_object_of_a_crowded_image():
    start = 20.0 * np.indices((17, 17)).reshape(2, -1).T.repeat(9, axis=0)
    scores = np.linspace(0.9, 0.5, len(start), dtype="float32")[:, None]
    boxes, _, _, count = suppress(tf.constant(np.hstack([start, start + 10]), tf.float32), scores, 300, 0.5, 0.01)
    assert count == 289 and np.allclose(boxes[:289, :2], start[::9], atol=1e-3)
