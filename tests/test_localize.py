import json
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from made_up import findings, photo, save
from PIL import ImageDraw

import convpipe
from convpipe.components.tasks import task_named
from convpipe.components.tasks.base.spec import ModelSpec

COLOURS = {"red": (240, 20, 20), "blue": (20, 20, 240)}
SMALL = {"task": "localize", "model.backbone": "resnet8", "model.input_size": 64, "train.steps": 150}


def scene(seed, names):
    generator, image, boxes = np.random.default_rng(seed), photo(seed, size=(120, 90)), []
    for name in names:
        x, y, width, height = generator.integers([0, 0, 30, 30], [60, 40, 60, 50]).tolist()
        ImageDraw.Draw(image).rectangle((x, y, x + width - 1, y + height - 1), COLOURS.get(name, "white"))
        boxes.append((name, x, y, x + width, y + height))
    return image, boxes


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    root, rows = tmp_path_factory.mktemp("single"), ["filename,class,xmin,ymin,xmax,ymax"]
    special = {0: ["red", "blue"], 1: ["white", "red"]}
    for number in range(120):
        image, boxes = scene(number, special.get(number, [["red"], ["blue"], ["red"], []][number % 4]))
        save(image, root / f"{number}.png")
        rows += [",".join(map(str, [f"{number}.png", *box])) for box in boxes] or [f"{number}.png,,,,,"]
    (root / "boxes.csv").write_text("\n".join(rows))
    return root


@pytest.fixture(scope="module")
def locator(data, tmp_path_factory):
    return convpipe.run(data, SMALL | {"data.classes": list(COLOURS)}, tmp_path_factory.mktemp("locator"))


def test_it_learns_and_sets_aside_what_still_has_several_objects(locator, data):
    assert findings(locator, data) == [("several", "0.png")] and sum(locator.data["examples"].values()) == 119
    assert (
        locator.metrics["mean_iou"] > 0.7
        and locator.metrics["presence_accuracy"] == locator.metrics["class_accuracy"] == 1
    )


def test_the_answer_and_the_vector_y(cli, locator):
    image, ((_, *truth),) = scene(500, ["blue"])
    save(image, "one.png"), save(scene(501, [])[0], "none.png")
    one, none = map(
        json.loads, cli("predict", locator.export, "one.png", "none.png", "--json", "--draw", "d")[1].splitlines()
    )
    (found,) = one["detections"]
    assert found["label"] == "blue" and convpipe.ops.box_iou(found["box"], truth) > 0.6 and none["detections"] == []
    y = tf.saved_model.load(locator.export).signatures["serving_pixels"](images=np.asarray(image)[None])["y"][0]
    x0, y0, x1, y1 = np.array(found["box"]) / [120, 90, 120, 90]
    assert np.allclose(y[:5], [found["score"], (x0 + x1) / 2, (y0 + y1) / 2, y1 - y0, x1 - x0], atol=1e-3)
    assert y[6] > y[5] and Path("d/one.png").exists()


def test_only_p_counts_where_nothing_is_there():
    objective = task_named("localize").objective(
        ModelSpec("localize", "locator", "resnet8", "none", (32, 32), list(COLOURS))
    )
    targets = {"present": [0.0], "absent": [1.0], "box": [[0.0, 0, 1, 1]], "class": [0]}
    outputs = tf.Variable(np.random.default_rng(0).normal(size=(1, 2, 2, 7)).astype("float32"))
    with tf.GradientTape() as tape:
        total = sum(
            total
            for total, _ in objective.losses(None, outputs, {k: tf.constant(v) for k, v in targets.items()}).values()
        )
    assert (np.abs(tape.gradient(total, outputs)).sum(axis=(0, 1, 2)) > 0).tolist() == [True] + [False] * 6


@pytest.mark.slow
def test_it_retrains_through_the_gate_and_converts(data, locator):
    settings = SMALL | {"data.classes": list(COLOURS), "model.weights": locator.export, "train.steps": 3}
    convpipe.run(data, settings)
    assert Path(convpipe.run(data, settings | {"seed": 1, "export.formats": ["onnx", "litert"]}).pushed).name == "2"
