"""Every family learns and exports; the user's own networks; summary and inspect."""

import json
import re
from pathlib import Path

import keras
import numpy as np
import pytest
import tensorflow as tf
from made_up import COLOURS, photo, save, stage

import convpipe
from convpipe.components.export.graph import ServingGraph
from convpipe.components.models.assembly import BackboneSpec, assemble, classifier
from convpipe.components.models.grad_cam import grad_cam
from convpipe.components.models.layer_list import LAYERS
from convpipe.components.models.settings import ModelSettings
from convpipe.components.models.structure import blocks_of
from convpipe.components.models.summary import receptive_fields, summarise
from convpipe.components.tasks import task_named
from convpipe.components.tasks.base.spec import Details, ModelSpec
from convpipe.components.tasks.resolve import build_model
from convpipe.components.training.distribution import DistributionContext
from convpipe.components.training.phases import Phase
from convpipe.components.training.recipe import Recipe
from convpipe.components.training.train_step import TrainStep

# name -> input size, learning rate
FAMILIES = {
    "lenet5_original": (16, 3e-3),
    "convnet": (8, 3e-3),
    "alexnet": (67, 1e-4),
    "vgg16": (32, 5e-5),
    "nin": (8, 1e-3),
    "googlenet": (32, 1e-3),
    "inception_v3": (75, 1e-3),
    "plain8": (16, 1e-2),
    "mobilenetv3": (32, 1e-3),
}
OWN = """
import keras
from widths import WIDTH

def build(input_shape, num_classes):
    return keras.Sequential([
        keras.Input(input_shape),
        keras.layers.Rescaling(1 / 255),
        keras.layers.Conv2D(WIDTH, 3, activation="relu", name="head"),
        keras.layers.Flatten(),
        keras.layers.Dense(num_classes),
        keras.layers.Softmax(),
    ])

def with_code():
    return keras.Sequential([keras.layers.Lambda(lambda x: x)])
"""


def listed(*layers, shape=(32, 32, 3)):
    return assemble(BackboneSpec("custom", shape, layers=list(map(LAYERS.parse, layers))), classifier(2))


@pytest.mark.parametrize("name", FAMILIES)
def test_it_overfits_one_batch_and_exports(name):
    side, rate = FAMILIES[name]
    task, classes = task_named("classify"), list(COLOURS)
    spec = ModelSpec("classify", name, name, "none", (side, side), classes, Details(class_counts=[1] * 3))
    objective = task.objective(spec)
    keras.utils.set_random_seed(0)
    model = build_model(objective.network, ModelSettings(), "none")
    images = np.stack([photo(number, colour, (side, side)) for number, colour in enumerate(COLOURS.values())])
    phase, recipe = (
        Phase("", 1, {layer.name: 1 for layer in model.layers}),
        Recipe(1, None, 3, "adam", rate, 0, 0, "float32"),
    )
    step = TrainStep(
        model,
        objective.network.forward(model),
        objective,
        phase,
        recipe,
        DistributionContext(tf.distribute.get_strategy()),
    )
    losses = (step((images, {"classes": np.eye(3, dtype="float32")}), rate).losses for _ in range(60))
    fitted = next(one for one in losses if one["cross-entropy"] < 0.4)
    assert ("auxiliary" in fitted) == (name == "googlenet")

    ServingGraph(model, spec, task.evaluator.default_calibration(classes)).write(Path("export"))
    served = tf.saved_model.load("export").signatures["serving_pixels"](images=images)["probabilities"]
    assert np.allclose(served, tf.nn.softmax(tf.nest.flatten(model(images.astype("float32")))[0]), atol=1e-3)


@pytest.mark.parametrize(
    ("arguments", "parameters", "multiply_adds"),
    [
        (["vgg16"], 138_357_544, 15.47e9),
        (["VGG-19"], 143_667_240, 19.63e9),
        (["resnet18"], 11_689_512, 1.814e9),
        (["alexnet"], 62_378_344, 1.135e9),
        (["lenet5", "--classes", 10], 61_706, 416_520),
    ],
)
def test_summary_gives_the_published_counts(cli, arguments, parameters, multiply_adds):
    found = json.loads(cli("summary", *arguments, "--json")[1])
    assert found["parameters"] == parameters and found["multiply_adds"] == pytest.approx(multiply_adds, rel=1e-3)


def test_summary_of_a_config_and_of_an_export(cli, colours, classifier):
    layers = (
        "[{conv: {filters: 10, size: 3, padding: valid}}, {conv: {filters: 20, size: 5, stride: 2, padding: valid}}]"
    )
    Path("c.yaml").write_text(f"data: {{path: {colours}}}\nmodel: {{input_size: 39, layers: {layers}}}")
    rows = {row["name"]: row for row in json.loads(cli("summary", "c.yaml", "--json")[1])["layers"]}
    assert (rows["conv1"]["output"], rows["conv1"]["parameters"]) == ([37, 37, 10], 280)
    assert (rows["conv2"]["output"], rows["conv2"]["receptive_field"]) == ([17, 17, 20], [7, 7])
    assert "layer3.0.conv2" in cli("summary", Path(classifier.pushed).parent)[1]


@pytest.mark.parametrize(
    ("name", "size", "layer"), [("alexnet", 40, "pool5"), ("lenet5", 12, "conv2"), ("vgg16", 16, "features.30")]
)
def test_an_input_that_is_too_small_names_the_layer(cli, name, size, layer):
    status, _, err = cli("summary", name, "--input-size", size)
    assert status == 2 and f"too small for the layer '{layer}'" in err


@pytest.mark.parametrize("seed", range(6))
def test_shapes_follow_the_formula_and_fields_the_gradient(seed):
    generator, side, layers = np.random.default_rng(seed), 96, []
    for _ in range(3):
        size, stride, same = (
            2 * int(generator.integers(1, 3)) + 1,
            int(generator.integers(1, 3)),
            generator.random() < 0.5,
        )
        window = {"size": size, "stride": stride, "padding": "same" if same else "valid"}
        layers.append(
            {"conv": window | {"filters": 2, "activation": "linear"}}
            if generator.random() < 0.7
            else {"pool": window | {"kind": "average"}}
        )
        side = (side + 2 * (size // 2) * same - size) // stride + 1
    model = listed(*layers, shape=(96, 96, 3))
    last = model.layers[-3]
    assert summarise(model, "custom")[-3].output[:2] == [side, side]
    x = tf.ones((2, 96, 96, 3))
    with tf.GradientTape() as tape:
        tape.watch(x)
        unit = keras.Model(model.input, last.output)(x)[0, side // 2, side // 2, 0]
    seen, field = np.flatnonzero(tape.gradient(unit, x)[0].numpy().any(axis=(1, 2))), receptive_fields(model)[last.name]
    assert (seen[0], np.ptp(seen) + 1) == (field.start[0] + side // 2 * field.step[0], field.size[0])


def test_blocks_and_plain_twins():
    firsts = [
        next(layer.name for layer in block.layers if layer.weights)
        for block in blocks_of(convpipe.models.create("resnet18"), "resnet18")
    ]
    assert firsts == ["conv1", *(f"layer{level}.0.conv1" for level in range(1, 5))]
    kernels = [
        [layer.kernel.shape for layer in convpipe.models.create(name).layers if re.search(r"conv\d$", layer.name)]
        for name in ("resnet20", "plain20")
    ]
    assert kernels[0] == kernels[1] and len(kernels[0]) == 19
    assert not any(isinstance(layer, keras.layers.Add) for layer in convpipe.models.create("plain20").layers)


@pytest.mark.parametrize(
    "backbone", ["inception_v3", "googlenet", "nin", "vgg16", "convnet", "keras.applications.MobileNetV2"]
)
def test_backbones_give_a_detector_its_grid(backbone):
    network = task_named("detect").network(
        ModelSpec(
            "detect",
            "yolo",
            backbone,
            "none",
            (64, 96),
            ["a"],
            Details(anchors=[[9, 9]] * 6, class_weights=[1], most_detections=300),
        )
    )
    outputs = build_model(network, ModelSettings(), "none").outputs
    assert [output.shape[1:3] for output in outputs] == [(8, 12), (4, 6), (2, 3)]


def test_a_function_of_the_users_counts_by_its_code(colours):
    Path("project").mkdir()
    Path("project/nets.py").write_text(OWN)
    Path("project/widths.py").write_text("WIDTH = 4")
    Path("project/c.yaml").write_text(
        f"data: {{path: {colours}}}\nmodel: {{name: 'nets:build', input_size: 12}}\ntrain: {{steps: 60}}"
    )
    result = convpipe.run("project/c.yaml")
    model = keras.saving.load_model(Path(result.export, "model.keras"))
    assert result.metrics["accuracy"] > 0.85 and model.count_params() == 4 * 28 + 3 * 401
    assert "project" not in Path(result.export, "assets.extra/convpipe.json").read_text()
    Path("project/widths.py").write_text("WIDTH = 4  # as before")
    assert "model.name nets:build" in stage(convpipe.run("project/c.yaml", until="build"), "build")["reason"]
    for name, cause in (
        ("project/nets.py:with_code", "code of its own"),
        ("project/nets.py:x", "no function"),
        ("a:b", "no such module"),
    ):
        with pytest.raises(convpipe.InputError, match=cause):
            convpipe.run("project/c.yaml", {"model.name": name}, until="build")


@pytest.mark.parametrize("name", ["MobileNetV2", "ResNet50", "EfficientNetB0"])
def test_keras_applications_get_their_own_preprocessing(name):
    import sys

    model = convpipe.models.create(f"keras.applications.{name}", 3, 32)
    images = np.stack([photo(seed, size=(32, 32)) for seed in range(2)]).astype("float32")
    expected = sys.modules[getattr(keras.applications, name).__module__].preprocess_input(images.copy())
    assert np.allclose(keras.Model(model.input, model.get_layer("normalise").output)(images), expected, atol=1e-3)


def test_grad_cam_finds_what_decides():
    model = listed({"conv": {"filters": 2, "size": 1}}, {"pool": {"size": 4, "kind": "average"}})
    model.get_layer("conv1").set_weights([np.eye(3)[None, None, :, :2], np.zeros(2)])
    model.get_layer("head").set_weights([np.eye(2), np.zeros(2)])
    image = np.zeros((32, 32, 3), np.float32)
    image[4:8, 20:24, 0] = image[24:28, 8:12, 1] = 255
    heats = grad_cam(model, np.stack([image, image]), [0, 1])
    assert [np.argwhere(heat).tolist() for heat in heats] == [[[1, 5]], [[6, 2]]]


@pytest.mark.slow
def test_covering_what_grad_cam_marks_lowers_the_score_most():
    from sklearn.datasets import load_digits

    export = convpipe.load(convpipe.run("sample:digits", {"train.epochs": 5}).export)
    model, digits = keras.saving.load_model(export.path / "model.keras"), load_digits().images[:200] * 255 / 16
    canvases = np.stack([export.modality.resized(np.dstack([one] * 3).astype(np.uint8)) for one in digits])
    classes = np.argmax(model(canvases), axis=1)
    heats = grad_cam(model, canvases, classes)
    assert (heats.max(axis=(1, 2)) == 1).all()

    def score_without(cells):
        covered = np.kron(cells.reshape(heats.shape), np.ones((1, *[canvases.shape[1] // heats.shape[1]] * 2)))
        return np.asarray(tf.nn.log_softmax(model(canvases * (1 - covered[..., None]))))[np.arange(200), classes]

    marked = heats.reshape(200, -1).argsort(axis=1).argsort(axis=1) >= 0.75 * heats[0].size
    others = np.random.default_rng(0).permuted(marked, axis=1)
    assert np.mean(score_without(marked) < score_without(others)) > 0.75


def test_inspect(cli, classifier):
    status, out, _ = cli(
        "inspect", classifier.pushed, save(photo(0, COLOURS["red"]), "a.png"), "--json", "-o", "inside.html"
    )
    page = Path(json.loads(out)["report"]).read_text()
    assert status == 0 and all(
        part in page for part in ("16 of 16, each 3 x 3 x 3", "layer3.0", "unit ", "<figcaption>red")
    )
    assert (
        cli("inspect", classifier.pushed, "a.png", "-o", "a.png")[0]
        == cli("inspect", classifier.pushed, "b.png")[0]
        == 2
    )
