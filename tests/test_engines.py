"""Predicting without TensorFlow; tables; and what the server tells of its answers."""

import csv
import io
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from made_up import COLOURS, encoded, photo, save
from made_up_boxes import SCENES, paint
from PIL import Image
from prometheus_client.parser import text_string_to_metric_families
from starlette.testclient import TestClient
from test_large_images import mosaic, shares_found

import convpipe
from convpipe.components.inference.table import csv_file
from convpipe.components.server.app import Server
from convpipe.components.server.unsure import UnsureInputs

ENGINES = ["onnxruntime", "openvino"]
WITHOUT_TENSORFLOW = """
import sys, convpipe
print(convpipe.load(sys.argv[1], sys.argv[2] or None).predict("a.png")[0]["label"])
assert not {"tensorflow", "keras"} & sys.modules.keys() and not sys.modules.get("openvino_telemetry")
"""


@pytest.mark.parametrize("engine", ENGINES)
def test_an_engine_classifies_as_the_saved_model(classifier, colours, engine):
    exif = Image.Exif()
    exif[0x0112] = 6
    large = encoded(photo(5, COLOURS["red"], (1600, 1200)), "JPEG", exif=exif)
    inputs = [colours / "blue", large, b"no image", photo(3)]
    ours, theirs = (convpipe.load(classifier.export, name).predict(inputs) for name in (engine, "tensorflow"))
    assert [one.get("label") for one in ours] == [one.get("label") for one in theirs] and "error" in ours[-2]
    assert [one.get("score", 0) for one in ours] == pytest.approx([one.get("score", 0) for one in theirs], abs=0.02)
    assert ours[0].keys() == theirs[0].keys()


@pytest.mark.parametrize("engine", ENGINES)
def test_an_engine_detects_and_tiles(detector, boxes, engine):
    model, (page, truth) = convpipe.load(detector.export, engine), mosaic(8)
    assert min(shares_found(model.predict(encoded(page, "JPEG"))[0]["detections"], truth)) > 0.8
    assert convpipe.evaluate(model, boxes / "test").metrics["ap"] == pytest.approx(detector.metrics["ap"], abs=1e-3)


@pytest.mark.parametrize("engine", ["", *ENGINES])
def test_tensorflow_is_not_imported_and_the_export_is_not_written_to(classifier, engine, monkeypatch):
    monkeypatch.delenv("CONVPIPE_ENGINE")
    save(photo(0, COLOURS["red"]), "a.png")
    before = sorted(Path(classifier.export).rglob("*"))
    assert subprocess.check_output([sys.executable, "-c", WITHOUT_TENSORFLOW, classifier.export, engine]) == b"red\n"
    assert sorted(Path(classifier.export).rglob("*")) == before


@pytest.mark.slow
def test_a_damaged_conversion_is_made_again_and_a_damaged_export_is_refused(classifier):
    convpipe.load(classifier.export, "onnxruntime")
    for path in Path(os.environ["XDG_CACHE_HOME"]).rglob("model.onnx"):
        path.write_bytes(path.read_bytes()[:-9] + bytes(9)) if "probabilities" in path.read_text("latin1") else None
    assert convpipe.load(classifier.export, "onnxruntime").predict(photo(0, COLOURS["red"]))[0]["label"] == "red"
    next(Path(shutil.copytree(classifier.export, "copy")).glob("variables/*data*")).write_bytes(b"x")
    with pytest.raises(convpipe.InputError, match="damaged"):
        convpipe.load("copy", "onnxruntime")


def test_without_a_cache_it_runs_on_tensorflow(cli, classifier, monkeypatch):
    monkeypatch.delenv("CONVPIPE_ENGINE")
    monkeypatch.setenv("XDG_CACHE_HOME", str(save(photo(0), "a.png").resolve()))
    status, _, error = cli("predict", classifier.export, "a.png")
    assert status == 0 and "engine: tensorflow" in error
    assert cli("predict", classifier.export, "a.png", "--engine", "onnxruntime")[0] == 2
    assert "openvino" in cli("predict", classifier.export, "a.png", "--engine", "openvine")[2]


@pytest.mark.parametrize("name", ["onnx", "litert", "openvino"])
def test_predict_takes_a_folder_of_another_format(cli, detector, name):
    assert cli("export", detector.export, "--format", name)[0] == 0
    scene, (page, truth) = save(paint("scene 4", SCENES["scene 4"][1]), "a.png"), mosaic(4)
    small, large = map(json.loads, cli("predict", name, scene, save(page, "b.png"), "--json")[1].splitlines())
    assert sorted(one["label"] for one in small["detections"]) == ["cat", "hot dog"]
    assert min(shares_found(large["detections"], truth)) > 0.8
    if name == "onnx":
        canvases, sizes = np.random.default_rng(0).uniform(0, 255, (3, 64, 64, 3)).astype("f"), np.full((3, 2), 64, "i")
        run = onnxruntime.InferenceSession("onnx/model.onnx").run
        together, alone = (run(["scores"], {"canvas": canvases[n:], "size": sizes[n:]})[0] for n in (0, 2))
        assert together[2] == pytest.approx(alone[0], abs=1e-5)


def test_top_and_csv(cli, classifier, detector):
    save(photo(0, COLOURS["red"]), "=1+1.png")
    status, out, _ = cli("predict", classifier.export, "=1+1.png", "none.png", "--top", 2, "--csv", "a.csv", "--json")
    top = json.loads(out.splitlines()[0])["top"]
    assert status == 0 and len(top) == 2 and top[0]["label"] == "red" and top[0]["score"] > top[1]["score"]
    good, bad = csv.DictReader(io.StringIO(Path("a.csv").read_text("utf-8-sig")))
    assert (good["path"], good["top_2_label"], good["error"]) == ("'=1+1.png", top[1]["label"], "") and bad["error"]

    model, scenes = convpipe.load(detector.export), [paint(name, SCENES[name][1]) for name in ("scene 4", "scene 14")]
    full, _ = model.predict(scenes, csv="a.csv")
    rows = list(csv.DictReader(io.StringIO(Path("a.csv").read_text("utf-8-sig"))))
    assert [row["x1"] for row in rows] == [*(str(one["box"][2]) for one in full["detections"]), ""]
    assert model.predict(scenes[0], top=1)[0]["detections"] == full["detections"][:1]


def test_a_table_of_labels_is_never_replaced():
    Path("labels.csv").write_text("path,label\na.png,cat\n")
    with pytest.raises(convpipe.InputError, match="does not hold earlier predictions"), csv_file(Path("labels.csv")):
        pass


def test_the_server_tells_its_answers_beside_those_on_validation(classifier):
    server = Server(Path(classifier.export), 2**20, unsure=UnsureInputs(Path("unsure"), 2**20))
    with TestClient(server.app()) as client:
        for seed in range(3):
            answer = client.post("/predict?top=3", content=encoded(photo(seed, COLOURS["red"]), "PNG")).json()
        assert (
            len(answer["top"]) == 3
            and client.post("/predict?top=0", content=encoded(photo(0), "PNG")).status_code == 400
        )
        assert "label,score" in client.post("/predict?csv", content=encoded(photo(0, (120, 125, 50)), "JPEG")).text
        assert client.get("/v1/models/saved_model/metadata").json()["classes"] == list(COLOURS)
        families = text_string_to_metric_families(client.get("/metrics").text)
    values = {(one.name, *one.labels.values()): one.value for family in families for one in family.samples}
    assert values["convpipe_predictions_total", "red"] >= 3 and values["convpipe_score_bucket", "+Inf"] == 5
    assert values["convpipe_validation_inputs_total",] == classifier.data["examples"]["validation"]
    assert ("convpipe_validation_unfamiliar_share",) in values
    assert 0 < len(list(Path("unsure").iterdir())) < 5


def test_the_least_sure_inputs_stay_within_the_limit():
    Path("notes.txt").write_text("mine")
    for uncertainties in ([0.5, 0.9, 0.1, 0.3], [0.7, 0.4, 0.9]):  # with a restart
        kept = UnsureInputs(Path(), 25_000)
        for uncertainty in uncertainties:
            kept.offer(b"%.1f" % uncertainty * 3000, ".png", uncertainty)
    assert sorted(path.name[:10] for path in Path().iterdir()) == ["notes.txt", "unsure-0.7", "unsure-0.9"]
