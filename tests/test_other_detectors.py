"""Sliding windows and Faster R-CNN."""

import json
from dataclasses import replace
from pathlib import Path

import keras
import numpy as np
import pytest
import tensorflow as tf
from lone_image import convolution_kernels
from made_up_boxes import SMALL

import convpipe
from convpipe.components.export import to_onnx
from convpipe.components.export.portable_graph import PortableGraph
from convpipe.components.inference.engines import ENGINES
from convpipe.components.models.settings import ModelSettings
from convpipe.components.models.windownet import STRIDE, WINDOW
from convpipe.components.ops.regions import decode_boxes, encode_boxes, roi_align
from convpipe.components.tasks import task_named
from convpipe.components.tasks.base.spec import Details, ModelSpec
from convpipe.components.tasks.detect.matching import match
from convpipe.components.tasks.resolve import build_model
from convpipe.components.transforms.base import View

DETAILS = {
    "scales": [1.1, 0.7],
    "anchors": [[8 * n, 8 * n] for n in range(1, 7)],
    "class_weights": [1.0, 1.0],
    "most_detections": 300,
}
SETTINGS = {
    "sliding_window": {"model.name": "sliding_window", "model.input_size": 64, "train.steps": 150},
    "faster_rcnn": SMALL | {"model.name": "faster_rcnn"},
}


def built(name):
    backbone = "windownet" if name == "sliding_window" else "resnet8"
    network = task_named("detect").network(
        ModelSpec("detect", name, backbone, "none", (32, 64), ["a", "b"], Details(**DETAILS))
    )
    keras.utils.set_random_seed(0)
    return network, build_model(network, ModelSettings(), "none")


def test_one_convolutional_pass_equals_the_classifier_on_each_window():
    network, model = built("sliding_window")
    generator = np.random.default_rng(0)
    model.set_weights([one + generator.uniform(0, 0.05, one.shape) * (one.ndim == 1) for one in model.get_weights()])
    model.get_layer("head").kernel.assign(generator.normal(0, 0.1, (128, 7)))
    canvases = tf.constant(generator.uniform(0, 255, (2, 32, 64, 3)), tf.float32)
    levels = network.windows.pyramid(canvases)
    crops = np.stack(
        [
            level[1, y : y + WINDOW, x : x + WINDOW]
            for level in map(np.asarray, levels)
            for y in range(0, level.shape[1] - WINDOW + 1, STRIDE)
            for x in range(0, level.shape[2] - WINDOW + 1, STRIDE)
        ]
    )
    each = model(crops).numpy()
    assert each.std() > 0.3 and np.allclose(network.forward(model)(canvases)[1], each, atol=1e-4)
    assert np.array_equal(network.windows.crops(levels, np.tile(np.arange(len(crops)), (2, 1)))[len(crops) :], crops)


def test_a_pyramid_of_odd_sizes_converts_to_onnx():
    spec = ModelSpec("detect", "sliding_window", "windownet", "none", (288, 384), ["a", "b"])
    network = task_named("detect").network(
        replace(spec, details=Details(**DETAILS | {"scales": [0.8123, 0.5744, 0.2031]}))
    )
    core = PortableGraph.of(
        build_model(network, ModelSettings(), "none"), network, network.modality, {"threshold": 0.5}, 1
    )
    canvas = np.random.default_rng(0).uniform(0, 255, (1, 288, 384, 3)).astype("float32")
    feed = {"canvas": canvas, "size": np.array([[288, 384]], "int32")}
    to_onnx.convert(core, None, Path("model.onnx"))
    converted = ENGINES["onnxruntime"].runner(Path("model.onnx"))(feed)
    assert np.allclose(converted["scores"][0, :5], core.function(**feed)["scores"][0, :5], atol=1e-4)


def seeded_case():
    generator = np.random.default_rng(0)
    maps = generator.normal(size=(2, 9, 13, 2)).astype("float32")
    starts = generator.uniform(-12, 36, (2, 2, 4, 2))
    boxes, references = np.concatenate([starts, starts + generator.uniform(1, 36, starts.shape)], axis=-1).astype(
        "float32"
    )
    return maps, boxes, references, generator.normal(0, 12, boxes.shape).astype("float32")


def test_roi_align_and_the_box_encoding_equal_torchvisions():
    """The numbers are torchvision 0.29.1's, from roi_align(aligned=True, sampling_ratio=2) and its BoxCoder."""
    wanted = json.loads(Path(__file__).with_name("torchvision_regions.json").read_text())
    maps, boxes, references, codes = seeded_case()
    assert np.allclose(np.ravel(roi_align(tf.constant(maps), tf.constant(boxes), 3, 4)), wanted["pooled"], atol=1e-4)
    assert np.allclose(np.ravel(encode_boxes(boxes, references, (10, 10, 5, 5))), wanted["encoded"], atol=1e-3)
    assert np.allclose(np.ravel(decode_boxes(codes, references, (10, 10, 5, 5))), wanted["decoded"], atol=1e-2)


def test_every_box_gets_a_prior_and_ignored_ones_hide_background():
    priors = np.array([[0, 0, 10, 10], [8, 0, 18, 10], [20, 0, 30, 10], [40, 0, 50, 10], [60, 0, 70, 10]], float)
    found = match(priors, np.array([[0, 0, 11, 10], [22, 2, 25, 5]]), np.array([[38, 0, 55, 10]]), 0.5, 0.1)
    assert found.is_object.tolist() == [True, False, True, False, False] and found.box[2] == 1
    assert found.is_background.tolist() == [False] * 4 + [True]


@pytest.mark.parametrize("name", SETTINGS)
def test_images_without_an_object_give_finite_gradients(name):
    network, model = built(name)
    canvases = np.random.default_rng(0).integers(256, size=(2, 32, 64, 3), dtype="uint8")
    views = [View(canvas, np.zeros((0, 4)), np.zeros(0), np.zeros(0, int), np.zeros((0, 2))) for canvas in canvases]
    objective = task_named("detect").objective(network.spec)
    with tf.GradientTape() as tape:
        outputs = network.forward(model)(tf.constant(canvases, tf.float32), training=True)
        total = sum(
            total
            for total, _ in objective.losses(
                model, outputs, tf.nest.map_structure(tf.constant, objective.targets([], views))
            ).values()
        )
    gradients = tape.gradient(total, model.trainable_variables)
    assert total > 0 and all(np.isfinite(one).all() for one in gradients if one is not None)


@pytest.mark.parametrize("name", SETTINGS)
@pytest.mark.slow
def test_it_learns_and_has_yolos_signature(name, boxes, detector):
    result = convpipe.run(boxes, SETTINGS[name])
    ours, yolos = (
        tf.saved_model.load(one.export).signatures["serving_default"].structured_outputs for one in (result, detector)
    )
    assert result.metrics["ap50"] > 0.6 and {k: (v.shape, v.dtype) for k, v in ours.items()} == {
        k: (v.shape, v.dtype) for k, v in yolos.items()
    }
    assert ("Recall of the proposals" in Path(result.report).read_text()) == (name == "faster_rcnn")
    assert "ref" not in convolution_kernels(result.export)


@pytest.mark.slow
@pytest.mark.parametrize("name", SETTINGS)
def test_it_converts_is_inspected_and_warm_starts(cli, name, boxes):
    first = convpipe.run(boxes, SETTINGS[name] | {"export.formats": ["onnx", "litert"]})
    assert cli("inspect", first.export, next(boxes.rglob("*.png"), None) or next(boxes.rglob("*.jpg")))[0] == 0
    second = convpipe.run(
        boxes, {"model.weights": first.export, "train.steps": 1, "train.freeze": "backbone"}, until="train"
    )
    history = json.loads(Path(second.stages[-1]["path"], "history.json").read_text())
    assert history["checks"][0]["metrics"]["ap50"] == pytest.approx(first.validation_metrics["ap50"], abs=0.03)
