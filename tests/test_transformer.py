"""DINOv2, the probe, and the default classifier that they choose."""

import json
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path

import keras
import numpy as np
import pytest
from made_up import COLOURS, index_of, photo, save, stage, write_classes
from PIL import Image
from scipy.linalg import sqrtm
from scipy.stats import binomtest
from sklearn.linear_model import Ridge

import convpipe
from convpipe.components.data.examples import Example, Labels, Location, Record
from convpipe.components.files import read_json
from convpipe.components.metrics.intervals import wilson
from convpipe.components.models.dinov2_mobilenet import second_moments
from convpipe.components.models.settings import ModelSettings
from convpipe.components.ops import probe
from convpipe.components.tasks.base.spec import ModelSpec
from convpipe.components.tasks.classify.choice import BOTH, FINE_TUNED, QUICK, choose_network
from convpipe.components.tasks.classify.unfamiliar import PROTOTYPES, THRESHOLD, fit_unfamiliar
from convpipe.pipeline.runs import find_run
from convpipe.pipeline.tuning.folds import score_on_folds
from convpipe.pipeline.workspace import Workspace

# Every 96th value of the class token and of the mean patch token, from transformers 5.27.1.
REFERENCE = {
    (112, 140): [-1.0875, -1.8386, -0.4388, -7.9815, -0.7596, -1.6734, 0.6781, -2.3405],
    (100, 75): [-0.2239, -1.5322, -1.8000, -7.8757, -0.2862, -2.0948, 0.0665, -2.5403],
}
SMALL_INPUT = {"model.input_size": 56}


@pytest.mark.parametrize("size", REFERENCE)
def test_dinov2_gives_transformers_features(size, imagenet):
    imagenet("dinov2_small")
    y, x, channel = np.indices((*size, 3))
    image = 127.5 + 127.5 * np.sin(x * (channel + 1) / 9 + y * y / 700)
    model = convpipe.models.create("dinov2_small", 2, size, "imagenet")
    vector = keras.Model(model.input, model.get_layer("vector").output)(np.stack([image, image]))[0]
    assert vector.numpy()[::96] == pytest.approx(REFERENCE[size], abs=1e-3)


@pytest.mark.parametrize("shape", [(60, 8), (20, 50)])
def test_the_ridge_is_scikit_learns(shape):
    generator = np.random.default_rng(0)
    x, y = generator.normal(size=shape), generator.normal(size=(shape[0], 3))
    rows = np.arange(len(x)) % 3 > 0
    expected = Ridge(0.5, fit_intercept=False).fit(x[rows], y[rows]).coef_.T
    assert probe._Ridge(x, y).solve(rows, [0.5])[0] == pytest.approx(expected)


def test_a_probe_that_only_knows_scenes_again_scores_chance():
    generator = np.random.default_rng(0)
    features = np.repeat(generator.normal(size=(80, 200)), 3, axis=0) + generator.normal(0, 0.2, (240, 200))
    truth = np.repeat(np.arange(80) % 2, 3)

    def score(features):
        return probe.fit_probe(
            features, np.eye(2, dtype=bool)[truth], lambda out: np.mean(out.argmax(axis=1) == truth)
        ).score

    assert score(features) < 0.7
    assert score(features + np.outer(truth, generator.normal(0, 0.7, 200))) > 0.95


@dataclass
class MadeUpTrials:
    """Features as good as `signals` says, and times as `milliseconds` says, for an input of 256 px."""

    signals: dict
    milliseconds: dict = field(default_factory=dict)
    served: ModelSettings | None = None
    has_time: bool = False

    def spec(self, settings):
        return ModelSpec(
            "classify", settings.name, settings.name, "imagenet", settings.sides(2) or (256, 256), ["a", "b"]
        )

    def features(self, settings, examples):
        noise = np.random.default_rng(0).normal(size=(len(examples), 60))
        return noise + self.signals[settings.name] * np.outer(
            [one.labels.name == "a" for one in examples], np.arange(60) == 0
        )

    def seconds(self, settings):
        return self.milliseconds[settings.name] * self.spec(settings).input_size[0] / 256_000

    def note(self, tried, result):
        pass


@pytest.mark.parametrize(
    ("count", "trials", "limit", "chosen"),
    [
        (200, MadeUpTrials({QUICK: 20}), None, (QUICK, None)),
        (200, MadeUpTrials({QUICK: 1, BOTH: 20}), None, (BOTH, None)),
        (200, MadeUpTrials({QUICK: 1, BOTH: 1}), None, (QUICK, None)),
        (600, MadeUpTrials({QUICK: 1}), None, (FINE_TUNED, None)),
        (200, MadeUpTrials({}, served=ModelSettings(name=FINE_TUNED, input_size=96)), None, (FINE_TUNED, (96,))),
        (200, MadeUpTrials({QUICK: 1}, {QUICK: 10, BOTH: 30}), 20, (QUICK, None)),
        (200, MadeUpTrials({}, {QUICK: 10, FINE_TUNED: 8}), 5, (FINE_TUNED, (128, 128))),
    ],
)
def test_the_choice(count, trials, limit, chosen):
    records = (Record(str(number), 300, 300, 1, 0, Location("", 0, 0)) for number in range(count))
    examples = [Example("", Labels("ab"[number % 2]), "train", record) for number, record in enumerate(records)]
    settings = choose_network(ModelSettings(max_latency_ms=limit), examples, trials)
    assert (settings.name, settings.input_size) == chosen


def stored_features():
    return sum(len(np.load(path)["ids"]) for path in Path("convpipe-workspace/features").glob("*/*.npz"))


@pytest.mark.slow
def test_a_default_run_and_a_retraining_compute_each_images_features_once(imagenet, capfd):
    imagenet("dinov2_small")
    data = write_classes(Path("data"))
    first = convpipe.run(data, SMALL_INPUT | {"model.weights": "imagenet"})
    assert first.metrics["accuracy"] > 0.9 and "dinov2_small: chosen" in capfd.readouterr().err
    assert stored_features() == 60
    assert {one["status"] for one in convpipe.run(data, SMALL_INPUT | {"model.weights": "imagenet"}).stages} == {
        "cached"
    }

    for number in range(5):
        save(photo([9, number], COLOURS["red"]), data / f"red/new{number}.png")
    convpipe.run(data, SMALL_INPUT | {"model.weights": "imagenet"}, until="train")
    assert "as the model in service has it" in capfd.readouterr().err
    assert stored_features() == 65

    stripes = np.tile(np.uint8([[0], [255]]), (32, 64))
    own, strange = convpipe.load(first.export).predict([photo(77, COLOURS["red"]), stripes])
    assert (own["label"], own["unfamiliar"], strange["unfamiliar"]) == ("red", False, True)


def test_two_in_a_hundred_of_a_models_own_inputs_are_unfamiliar():
    generator = np.random.default_rng(0)
    centres = generator.normal(size=(6, 40))
    own, others = (
        centres[generator.integers(first, first + 3, 6000)] + generator.normal(0, 0.5, (6000, 40)) for first in (0, 3)
    )
    fitted = fit_unfamiliar(own[:500], own[500:2500])
    prototypes = np.reshape(fitted[PROTOTYPES], (-1, 40))

    def flagged(rows):
        return np.mean(
            (rows / np.linalg.norm(rows, axis=1, keepdims=True) @ prototypes.T).max(axis=1) < fitted[THRESHOLD]
        )

    assert flagged(own[2500:]) == pytest.approx(0.02, abs=0.01) and flagged(others) > 0.95
    assert (own[:500] / np.linalg.norm(own[:500], axis=1, keepdims=True) @ prototypes.T).max() < 0.999


@pytest.mark.slow
@pytest.mark.parametrize("name", ["dinov2_small", "dinov2_mobilenet"])
def test_it_fine_tunes_converts_and_is_inspected(cli, colours, imagenet, name):
    imagenet("dinov2_small"), imagenet("mobilenetv3")
    settings = {
        "model.name": name,
        "train.steps": 4,
        "train.precision": "mixed_bfloat16",
        "export.formats": ["onnx", "litert"],
    }
    result = convpipe.run(colours, SMALL_INPUT | settings)
    assert (
        result.metrics["accuracy"] > 0.9
        and "unfamiliar" in json.loads(Path(result.export, "onnx/model.json").read_text())["outputs"]
    )
    assert (
        len(json.loads(Path(stage(result, "train")["path"], "history.json").read_text())["checks"][-1]["losses"]) == 1
    )
    assert (
        cli("summary", result.export)[0] == cli("inspect", result.export, colours / "red/1.png", "-o", "a.html")[0] == 0
    )


@pytest.mark.slow
def test_it_is_a_detectors_backbone(boxes, imagenet):
    imagenet("dinov2_small")
    result = convpipe.run(boxes, {"model.backbone": "dinov2_small", "model.input_size": 96, "train.steps": 60})
    assert result.metrics["ap50"] > 0.3


@pytest.mark.slow
def test_pretrained_imagenet_names_a_photo(cli, imagenet):
    from skimage.data import chelsea

    imagenet("resnet50")
    status, out, _ = cli("predict", "pretrained:imagenet", save(Image.fromarray(chelsea()), "cat.png"), "--json")
    assert status == 0 and json.loads(out)["label"] in ("tabby", "tiger cat", "Egyptian cat")
    assert len(set(convpipe.load("pretrained:imagenet").classes)) == 1000


def test_second_moments_are_scipys_square_root():
    x = np.random.default_rng(0).normal(size=(2, 9, 9, 4)).astype(np.float32)
    rows = x[0].reshape(-1, 4)
    expected = sqrtm(rows.T @ rows / np.linalg.norm(rows.T @ rows))[np.triu_indices(4)]
    assert np.asarray(second_moments(x))[0] == pytest.approx(expected, abs=1e-4)


def test_wilsons_interval_is_scipys():
    assert wilson(1, 9) == pytest.approx(tuple(binomtest(9, 9).proportion_ci(method="wilson")), abs=1e-4)
    assert wilson(0.6, 40) == pytest.approx(tuple(binomtest(24, 40).proportion_ci(method="wilson")), abs=1e-4)


@pytest.mark.slow
def test_three_photos_a_class_are_cross_validated_and_gated(imagenet, capfd):
    imagenet("dinov2_small")
    settings = SMALL_INPUT | {"model.name": "dinov2_small", "model.weights": "serving"}
    for (place, name), number in product(enumerate(COLOURS), range(3)):
        save(photo([place, number], COLOURS[name]), f"data/{name}/{number}.png")
    first = convpipe.run("data", settings)
    assert first.metrics["accuracy"] > 0.7 and "test, by cross-validation" in capfd.readouterr().err
    assert len(convpipe.load(first.export).trained_on()) == 9
    for place, name in enumerate(COLOURS):
        for number in range(3, 8):
            save(photo([place, number], COLOURS[name]), f"data/{name}/{number}.png")
    assert Path(convpipe.run("data", settings).pushed).name == "2"
    assert "on 9 images of the current data, out of fold" in capfd.readouterr().err
    files = sorted(Path("data").glob("*/*.png"))
    for number, path in enumerate(files):  # labels that say nothing
        path.rename(Path("data", list(COLOURS)[number % 3], f"moved{number}.png"))
    with pytest.raises(convpipe.Refused, match="accuracy"):
        convpipe.run("data", settings)


@pytest.mark.slow
def test_labels_that_only_follow_the_scene_do_not_get_a_good_figure(imagenet):
    imagenet("dinov2_small")
    for scene, shot in np.ndindex(40, 8):
        image = Image.blend(photo([1, scene], size=(64, 64)), photo([2, scene, shot], size=(64, 64)), 0.15)
        save(image, f"data/{'abcde'[scene % 5]}/{scene}-{shot}.png")
    result = convpipe.run("data", SMALL_INPUT | {"model.name": "dinov2_small"}, until="evaluate")
    assert result.metrics["accuracy"] < 0.5

    # `tune` scores every network on the folds that it is given, whatever that network's own would be.
    workspace, examples = Workspace.open(None), index_of(result).examples
    run, spec = find_run(result.run, workspace), read_json(Path(stage(result, "build")["path"], "plan.json"), ModelSpec)
    by_scene, by_shot = (
        score_on_folds(
            run, spec, {one.record.id: fold(*map(int, Path(one.name).stem.split("-"))) for one in examples}, workspace
        )
        for fold in (lambda scene, shot: scene // 8, lambda scene, shot: shot % 5)
    )
    assert by_scene < 0.5 < 0.8 < by_shot
