"""Faces with no training, and models of people that find the faces themselves."""

import bz2
import hashlib
import json
import shutil
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import keras
import numpy as np
import pytest
import tensorflow as tf
from made_up import encoded, photo, save
from PIL import Image
from skimage.data import astronaut, coffee
from starlette.testclient import TestClient

import convpipe
from convpipe.components.metrics.verification import Pairs
from convpipe.components.models.weight_files import WeightFile, fetch
from convpipe.components.ops.video import VideoWriter
from convpipe.components.server.app import Server

# On NASA's photo of an astronaut. From OpenCV 5.1's FaceDetectorYN: x, y, width, height, and the five points.
YUNET = [178.17, 62.91, 89.9, 113.33, 200.12, 101.82, 247.13, 102.62, 220.37, 124.54, 198.61, 142.77, 239.67, 143.64]
# From dlib 20.0.1, on rows 40 to 190 and columns 150 to 300: every 16th value.
DLIB = [-0.04501, -0.1084, -0.16398, 0.13895, 0.16703, -0.02996, -0.13145, 0.17136]


@pytest.fixture(autouse=True)
def with_the_weights(face_weights, monkeypatch):
    monkeypatch.setenv("CONVPIPE_WEIGHTS", str(face_weights))


def lines(result):
    assert result[0] == 0, result[2]
    return [json.loads(line) for line in result[1].splitlines()]


def test_the_embedder_is_dlibs():
    model = convpipe.models.create("dlib_resnet", 2, weights="imagenet")
    crops = np.stack([astronaut()[40:190, 150:300]] * 2).astype(np.float32)
    vector = keras.Model(model.input, model.get_layer("embedding").output)(crops)[0]
    assert vector.numpy()[::16] == pytest.approx(DLIB, abs=1e-4)


def test_the_detector_is_opencvs_and_the_saved_model_takes_files():
    model = convpipe.load("pretrained:faces")
    found, nothing = model.predict([astronaut(), coffee()])
    (face,) = found["faces"]
    box = convpipe.ops.convert_boxes(face["box"], "xyxy", "xywh")
    assert [*box, *np.ravel(face["points"])] == pytest.approx(YUNET, abs=0.02)
    assert nothing["faces"] == [] and nothing["embedding"] is None
    files = [encoded(Image.fromarray(pixels), "PNG") for pixels in (coffee(), astronaut())]
    outputs = tf.saved_model.load(str(model.path)).signatures["serving_default"](image_bytes=tf.constant(files))
    assert outputs["count"].numpy().tolist() == [0, 1] and outputs["embeddings"].shape == (2, 1, 128)
    assert outputs["embeddings"][1, 0].numpy() == pytest.approx(face["embedding"], abs=2e-3)


@pytest.mark.slow
@pytest.mark.parametrize("engine", ["onnxruntime", "openvino"])
def test_an_engine_finds_the_same_faces(engine, shared):
    path = shared / "group_photos/2008_002470.jpg"
    ours, theirs = (
        convpipe.load("pretrained:faces", name).predict(path)[0]["faces"] for name in (engine, "tensorflow")
    )
    for key, apart in (("box", 0.1), ("embedding", 0.01)):
        assert np.array([face[key] for face in ours]) == pytest.approx(
            np.array([face[key] for face in theirs]), abs=apart
        )


def test_small_large_and_tilted_faces_are_one_person():
    whole = Image.fromarray(astronaut())
    crowd = Image.new("RGB", (6000, 4000), "grey")
    crowd.paste(whole, (5000, 3000))
    crowd.paste(whole.resize((3000, 3000)), (0, 0))
    tight = whole.crop((165, 50, 280, 190)).resize((1150, 1400))
    first, *others = convpipe.load("pretrained:faces").predict([whole, crowd, tight, whole.rotate(20), whole.reduce(2)])
    assert [len(one["faces"]) for one in others] == [2, 1, 1, 1] and others[0]["faces"][1]["box"][0] > 5000
    assert min(np.dot(first["embedding"], face["embedding"]) for one in others for face in one["faces"]) > 0.96


def test_the_group_photos(shared):
    rows = [line.split(",") for line in (shared / "group_photos/faces.csv").read_text().split()[1:]]
    found = 0
    for answer in convpipe.load("pretrained:faces").predict(shared / "group_photos"):
        truth = [list(map(float, row[2:])) for row in rows if answer["path"].endswith(row[0])]
        found += (convpipe.ops.box_iou(truth, [face["box"] for face in answer["faces"]]).max(axis=1) > 0.3).sum()
    assert found >= 41


def test_people_are_told_apart(shared):
    paths = sorted(shared.glob("orl_faces/*/[123].pgm"))
    vectors = [answer["embedding"] for answer in convpipe.load("pretrained:faces").predict(paths)]
    assert Pairs.of(vectors, [path.parent.name for path in paths]).figures()["auc"] > 0.995


def test_one_photo_enrols_and_an_empty_scene_gets_no_name(cli, shared):
    person, scene = save(Image.fromarray(astronaut()), "a.jpg"), save(Image.fromarray(coffee()), "scene.jpg")
    again = save(Image.fromarray(astronaut()[:300, 100:400]).rotate(8), "b.jpg")
    assert "no face" in cli("faces", "enroll", "g", "A", scene)[2] and not Path("g").exists()
    assert "6 faces" in cli("faces", "enroll", "g", "A", shared / "group_photos/2008_002470.jpg")[2]
    assert cli("faces", "enroll", "g", "A", person)[0] == 0
    found = lines(cli("faces", "identify", "g", again, scene, shared / "orl_faces/s1/1.pgm", "--json", "--draw", "out"))
    assert [one.get("name") for one in found] == ["A", None, None] and found[1]["error"] == "no face was found"
    assert len(list(Path("out").iterdir())) == 3
    assert lines(cli("faces", "verify", "pretrained:faces", person, again, "--json"))[0]["same"]

    video = VideoWriter(Path("door.mp4"), (512, 512))
    for time, path in enumerate((person, scene)):
        video.write(Image.open(path).resize((512, 512)), time)
    video.close()
    first, second = cli("faces", "identify", "g", "door.mp4", "--draw", "out")[1].splitlines()
    assert "frame 0  A" in first and "no face" in second and Path("out/door.mp4").exists()

    with TestClient(Server(convpipe.load("pretrained:faces").path, 2**24, Path("g")).app()) as client:

        def names(path):
            return [face["name"] for face in client.post("/predict?draw", content=path.read_bytes()).json()["faces"]]

        assert (names(again), names(scene)) == (["A"], [])
        assert cli("faces", "remove", "g", "A")[0] == 0 and names(again) == [None]


@pytest.mark.slow
def test_five_people_with_three_photos_each_get_a_working_gallery(cli, shared):
    for path in shared.glob("orl_faces/s[1-5]/[123].pgm"):
        save(Image.open(path), Path("people", path.parent.name, f"{path.stem}.png"))
    result = convpipe.run("people", {"task": "face"})
    assert convpipe.load(result.export).spec.options["people"] is True
    for person in ("s1", "s2"):
        assert cli("faces", "enroll", "g", person, f"people/{person}", "--model", result.pushed)[0] == 0
    photos = [shared / f"orl_faces/{person}/7.pgm" for person in ("s1", "s2", "s9")]
    found = lines(cli("faces", "identify", "g", *photos, save(Image.fromarray(coffee()), "scene.jpg"), "--json"))
    assert [one.get("name") for one in found] == ["s1", "s2", None, None] and "error" in found[3]


@pytest.mark.slow
def test_training_keeps_the_start_unless_it_beats_it(shared):
    result = convpipe.run(shared / "orl_faces", {"task": "face", "train.steps": 20, "train.learning_rate": 0.01})
    history = json.loads(Path(result.stages[4]["path"], "history.json").read_text())
    start = history["checks"][0]["metrics"]["auc"]
    assert history["best"]["step"] == 0 or history["best"]["metrics"]["auc"] > start
    assert result.metrics["auc"] > 0.99


@pytest.mark.slow
def test_things_are_not_taken_for_people(imagenet):
    imagenet("mobilenetv3")
    for thing, number in np.ndindex(12, 3):
        save(
            Image.blend(*(photo(seed, size=(60, 60)) for seed in ([thing], [9, thing, number])), 0.2),
            f"d/{thing}/{number}.png",
        )
    result = convpipe.run("d", {"task": "face"}, until="build")
    spec = json.loads(Path(result.stages[-1]["path"], "plan.json").read_text())
    assert (spec["backbone"], spec["options"]["people"]) == ("mobilenetv3", False)


def test_a_damaged_file_of_weights_is_refused(face_weights, monkeypatch):
    path = next(Path(shutil.copytree(face_weights, "weights")).glob("*.dat"))
    path.write_bytes(path.read_bytes()[:-1] + b"x")
    monkeypatch.setenv("CONVPIPE_WEIGHTS", "weights")
    with pytest.raises(convpipe.InputError, match="SHA-256"):
        convpipe.models.create("dlib_resnet", 2, weights="imagenet")


def test_a_download_is_unpacked_checked_and_kept(tmp_path):
    for name, content in (("good", b"weights"), ("bad", b"another")):
        Path(f"{name}.bz2").write_bytes(bz2.compress(content))
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        good, bad = (
            WeightFile(
                f"http://127.0.0.1:{server.server_port}/{name}.bz2", name, "", 7, hashlib.sha256(b"weights").hexdigest()
            )
            for name in ("good", "bad")
        )
        assert fetch(good).read_bytes() == b"weights"
        with pytest.raises(convpipe.InputError, match="SHA-256"):
            fetch(bad)
        server.shutdown()
    assert fetch(good, offline=True).read_bytes() == b"weights"
