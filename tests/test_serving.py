import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from made_up import COLOURS, QUICK, as_options, index_of, photo, save, write_classes
from PIL import Image

import convpipe
from convpipe.components.inference.manifest import seal
from convpipe.components.ops import graph_decoding

ONLY_TENSORFLOW = """
import json, sys
for name in ("convpipe", "pipeline", "components"):
    sys.modules[name] = None
import tensorflow as tf
model = tf.saved_model.load(sys.argv[1])
files = [open(path, "rb").read() for path in sys.argv[2:]]
answers = model.signatures["serving_default"](image_bytes=tf.constant(files))
tf.keras.models.load_model(sys.argv[1] + "/model.keras")
print(json.dumps([[label.decode() for label in answers["label"].numpy()], answers["score"].numpy().tolist()]))
"""


@pytest.fixture(scope="module")
def model(classifier):
    return convpipe.load(Path(classifier.pushed).parent)


def test_tensorflow_alone_answers_as_predict_does(classifier, model, colours):
    paths = sorted(colours.glob("*/1?.*"))
    done = subprocess.run(
        [sys.executable, "-c", ONLY_TENSORFLOW, classifier.pushed, *paths], capture_output=True, check=True
    )
    labels, scores = json.loads(done.stdout)
    predictions = model.predict(paths)
    assert labels == [one["label"] for one in predictions] == [path.parent.name for path in paths]
    assert scores == pytest.approx([one["score"] for one in predictions], abs=1e-5)


def test_sideways_photos_get_the_answer_of_the_upright_one(model, shared):
    files = [path.read_bytes() for path in sorted((shared / "awkward_images/exif").glob("*.jpg"))]
    probabilities = model.graph.signatures["serving_default"](image_bytes=tf.constant(files))["probabilities"].numpy()
    assert len(files) == 3 and np.ptp(probabilities, axis=0).max() < 0.01


def test_serving_pixels(model):
    images = np.stack([photo(0, colour, (50, 30)) for colour in COLOURS.values()])
    answers = model.graph.signatures["serving_pixels"](images=tf.constant(images))
    assert [label.decode() for label in answers["label"].numpy()] == list(COLOURS)
    assert answers["probabilities"].shape == (3, 3)


def test_the_export_resizes_as_training_does(model):
    image = Image.fromarray(np.random.default_rng(0).integers(256, size=(90, 70, 3), dtype=np.uint8))
    expected = image.resize((16, 16), Image.Resampling.BILINEAR)
    assert np.abs(model.graph.fit(np.asarray(image)[None])[0] - np.asarray(expected)).max() <= 1


def test_predict_takes_paths_bytes_images_and_arrays(model):
    image = photo(0, COLOURS["red"])
    path = save(image, "red.tiff")
    predictions = model.predict([path, str(path), path.read_bytes(), image, np.asarray(image), np.asarray(image)[None]])
    assert len(predictions) == 6 and len({round(one["score"], 5) for one in predictions}) == 1
    assert model.predict(image, threshold=1)[0]["label"] is None
    with pytest.raises(convpipe.InputError, match="uint8"):
        model.predict(np.asarray(image) / 255)


def test_an_unreadable_input_gets_an_error_and_the_rest_go_on(cli, classifier):
    save(photo(0, COLOURS["red"]), "in/b/1.png")
    save(photo(0, COLOURS["blue"]), "in/c.jpg")
    Path("in/a.jpg").write_text("text")
    status, out, _ = cli("predict", classifier.export, "in", "missing.png", "--json", "--draw", "drawn")
    lines = [json.loads(line) for line in out.splitlines()]
    assert status == 0
    assert [(line["path"], line.get("label"), "error" in line) for line in lines] == [
        ("in/a.jpg", None, True),
        ("in/b/1.png", "red", False),
        ("in/c.jpg", "blue", False),
        ("missing.png", None, True),
    ]
    assert sorted(map(str, Path("drawn").rglob("*.*"))) == ["drawn/b/1.png", "drawn/c.jpg"]
    assert cli("predict", classifier.export, "missing.png")[0] == 2
    assert cli("predict", "in", "in")[0] == 2


def test_drawing_never_replaces_a_file(cli, classifier):
    original = save(photo(0), "a.png").read_bytes()
    assert cli("predict", classifier.export, "a.png", "--draw", ".")[0] == 0
    assert Path("a.png").read_bytes() == original and Path("a-2.png").exists()


def test_evaluate_matches_classes_by_name_and_counts_the_rest_apart(cli, classifier, colours, tmp_path):
    data = write_classes(tmp_path / "new", 4, seed=5, classes={"amber": (200, 150, 0), "red": COLOURS["red"]})
    save(photo(7, COLOURS["blue"]), data / "green/mislabelled.png")
    seen = [example for example in index_of(classifier).split("train") if example.labels.name == "red"]
    for example in seen[:2]:
        shutil.copy(colours / example.name, data / "red" / f"seen-{Path(example.name).name}")
    status, out, _ = cli("evaluate", classifier.export, data, "--json")
    result = json.loads(out)
    assert status == 0 and Path(result["report"]).is_file()
    assert result["examples"] == {"scored": 5, "trained_on": 2, "unknown_class": 4}
    assert result["unknown_classes"] == {"amber": 4}
    assert (result["metrics"]["accuracy"], result["metrics"]["balanced_accuracy"]) == (0.8, 0.5)


def test_the_reported_figures_are_the_exports_on_the_original_files(classifier, model, colours):
    for example in index_of(classifier).split("test"):
        Path("test", example.name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(colours / example.name, Path("test", example.name))
    assert convpipe.evaluate(model, "test").metrics == pytest.approx(classifier.metrics, abs=1e-5)


def test_an_export_that_differs_from_the_model_fails_the_stage(colours, monkeypatch):
    decode = graph_decoding.decode
    monkeypatch.setattr(graph_decoding, "decode", lambda *given, **named: decode(*given, **named)[..., ::-1])
    with pytest.raises(convpipe.ConvpipeError, match="differ from the trained model"):
        convpipe.run(colours, QUICK)
    assert not Path("convpipe-workspace/serving").exists()


def test_the_gate_refuses_with_exit_3_and_pushes_nothing(cli, classifier, colours, classifier_workspace):
    options = as_options(QUICK | {"push.to": "served", "push.min.accuracy": 1.01})
    status, out, err = cli("run", colours, "--workspace", classifier_workspace, "--json", *options)
    result = json.loads(out)
    assert status == 3 and "accuracy is 1.0000" in err
    assert result["pushed"] is None and result["export"] == classifier.export and not Path("served").exists()
    assert "Not pushed" in Path(result["report"]).read_text()


def test_a_version_appears_whole_under_the_next_number(classifier, colours, classifier_workspace, monkeypatch):
    Path("served/9").mkdir(parents=True)
    Path("served/10").mkdir()
    settings = QUICK | {"push.to": "served"}
    with monkeypatch.context() as patch:
        patch.setattr("convpipe.components.registry.folder.publish", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            convpipe.run(colours, settings, classifier_workspace)
    assert sorted(path.name for path in Path("served").glob("[0-9]*")) == ["10", "9"]
    assert Path(convpipe.run(colours, settings, classifier_workspace).pushed).name == "11"
    assert convpipe.run(colours, settings, classifier_workspace).stages[-1]["status"] == "cached"


def test_other_weights_are_pushed_and_a_model_for_another_job_is_not(classifier, colours, monkeypatch):
    shutil.copytree(Path(classifier.pushed).parent, "served")
    monkeypatch.setattr(
        "convpipe.components.training.loop.schedule", lambda *_: 0.5
    )  # as a GPU would: same key, new weights
    assert Path(convpipe.run(colours, QUICK | {"push.to": "served"}).pushed).name == "2"
    manifest = Path("served/2/assets.extra/convpipe.json")
    manifest.write_text(manifest.read_text().replace('"id": "', '"id": "x').replace('"classify"', '"detect"'))
    seal(Path("served/2"))
    with pytest.raises(convpipe.Refused, match="another job"):
        convpipe.run(colours, QUICK | {"push.to": "served"})


def test_evaluate_merges_spellings_and_knows_copies_of_trained_images(classifier, model, colours):
    seen = next(example for example in index_of(classifier).split("train") if example.labels.name == "red")
    write_classes(Path("new"), 3, seed=5, classes={"Red": COLOURS["red"], "blue": COLOURS["blue"]})
    save(Image.open(shutil.copy(colours / seen.name, "new/Red/seen.png")), "new/Red/copy.bmp")
    assert convpipe.evaluate(model, "new").examples == {"scored": 6, "trained_on": 2, "unknown_class": 0}


def test_an_empty_batch_gets_a_message(model):
    with pytest.raises(tf.errors.InvalidArgumentError, match="no image"):
        model.graph.signatures["serving_default"](image_bytes=tf.constant([], tf.string))


def test_evaluate_scores_each_picture_once(model):
    write_classes(Path("new"), 4, seed=7)
    shutil.copy("new/red/0.jpg", "new/red/again.jpg")
    shutil.copy("new/red/2.jpg", "new/blue/wrong.jpg")
    assessment = convpipe.evaluate(model, "new")
    assert assessment.examples["scored"] == 11
    assert sorted(one["kind"] for one in assessment.findings) == ["conflict", "conflict", "duplicate"]
