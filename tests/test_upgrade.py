"""What a user made with the released convpipe works with today's."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import httpx
import numpy as np
import pytest
from conftest import unavailable
from local_server import serving
from made_up import COLOURS, QUICK, as_options, photo, save, write_classes
from made_up_boxes import SCENES, SMALL, write_layout
from test_faces import FACE, confirmed_names, write_people
from test_pixels import drawing
from test_same_pictures import change_all, encode_again, splits

import convpipe
from convpipe.pipeline.result import Result

RELEASE = "384cda6"
ROOT = Path(__file__).resolve().parents[1]
WARM = QUICK | {"model.weights": "serving", "export.formats": "[onnx]"}
SETTINGS = {"colours": WARM, "boxes": SMALL, "people": FACE}

pytestmark = pytest.mark.slow


def options(name):
    return as_options(
        {key: json.dumps(value) if isinstance(value, dict) else value for key, value in SETTINGS[name].items()}
    )


def add_photos(data, seed):
    for place, (name, colour) in enumerate(COLOURS.items()):
        for number in range(5):
            save(photo([seed, place, number], colour), data / name / f"new{seed}-{number}.png")


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    """A folder in which the release has been at work, a copy of it, and what the release printed."""
    site, home = tmp_path_factory.mktemp("site"), tmp_path_factory.mktemp("released") / "home"
    install = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target", site]
    if subprocess.run([*install, f"git+{ROOT.as_uri()}@{RELEASE}"]).returncode:
        unavailable(f"commit {RELEASE} could not be installed from this checkout")

    def old(*arguments):
        command = [sys.executable, "-m", "convpipe", *map(str, arguments), "--json"]
        out = subprocess.check_output(command, cwd=home, env=os.environ | {"PYTHONPATH": str(site)}, text=True)
        return list(map(json.loads, out.splitlines()))

    write_classes(home / "colours", 30), write_layout(home / "boxes", "coco roboflow", SCENES)
    write_people(home / "people", range(40)), write_people(home / "new", range(100, 104))
    for number in range(12):
        save(drawing("solid" if number % 2 else "hollow", number), home / f"drawings/{number % 2}/{number}.png")
    old("run", "drawings", "--until", "ingest", "--workspace", "drawn")
    said = {"first": old("run", "colours", *options("colours"))[0]}
    add_photos(home / "colours", 1)
    said |= {name: old("run", name, *options(name))[0] for name in SETTINGS}
    add_photos(shutil.copytree(home / "colours", home / "grown"), 2)
    said["grown"] = old("run", "grown", "--until", "validate", "--workspace", "grown-workspace")[0]
    for person in ("p100", "p101"):
        old(
            "faces",
            "enroll",
            "door.gallery",
            person,
            f"new/{person}/{person}_0001.png",
            "--model",
            said["people"]["pushed"],
        )
    said["identify"] = old("faces", "identify", "door.gallery", "new")
    said["predict"] = {name: old("predict", said[name]["pushed"], "boxes/test") for name in SETTINGS}
    said["clear"] = old("predict", said["colours"]["pushed"], "drawings")
    said["runs"] = old("runs")[0]
    assert not list(home.rglob("written.json")), "today's code made these"
    return home, shutil.copytree(home, home.with_name("copy")), said


@pytest.fixture
def said(released, monkeypatch):
    """Each test starts in that folder as the release left it. Runs hold its path, so it is restored in place."""
    home, copy, said = released
    shutil.rmtree(home)
    monkeypatch.chdir(shutil.copytree(copy, home))
    return said


def lines(cli, *arguments):
    status, out, err = cli(*arguments, "--json")
    assert status == 0, err
    return list(map(json.loads, out.splitlines()))


def test_an_old_run_is_pushed_without_training(said):
    result = convpipe.push(said["colours"]["run"], {"push.to": "elsewhere"})
    assert result.export == said["colours"]["export"] and Path(result.pushed) == Path("elsewhere/1").resolve()


def test_runs_and_compare(cli, said):
    assert lines(cli, "runs") == [said["runs"]] and len(said["runs"]["runs"]) == 4
    (found,) = lines(cli, "compare", said["first"]["run"], said["colours"]["run"])
    assert (
        found["files"] == ["15 images added"]
        and found["metrics"]["accuracy"][1] == said["colours"]["metrics"]["accuracy"]
    )


@pytest.mark.parametrize("name", SETTINGS)
def test_exports_predict_as_before(cli, said, name):
    assert lines(cli, "predict", said[name]["pushed"], "boxes/test") == said["predict"][name]
    assert lines(cli, "summary", said[name]["pushed"])[0]["parameters"] > 0


def test_the_onnx_export_runs_and_an_old_export_converts(cli, said):
    import onnxruntime

    folder, path = Path(said["colours"]["pushed"], "onnx"), Path("colours/red/1.png")
    model = convpipe.load(folder.parent)
    canvas, size, _ = model.prepare(model.modality.decode(path.read_bytes()))
    inputs = {"canvas": canvas[None], "size": np.array([size], np.int32)}
    (label,) = onnxruntime.InferenceSession(folder / "model.onnx").run(["label"], inputs)[0]
    assert json.loads((folder / "model.json").read_text())["classes"][label] == "red"
    for old in (convpipe.load(folder), convpipe.load(folder.parent, "onnxruntime")):
        assert old.predict(path)[0]["score"] == pytest.approx(model.predict(path)[0]["score"], abs=1e-3)
    (converted,) = lines(cli, "export", said["boxes"]["pushed"], "--format", "onnx")
    assert converted["metrics"]["ap"] == pytest.approx(said["boxes"]["metrics"]["ap"], abs=1e-3)


def test_serve(said):
    with serving(Path(said["colours"]["pushed"]).parent) as address, httpx.Client(trust_env=False) as client:
        reply = client.post(f"{address}/predict", content=Path("colours/red/1.png").read_bytes(), timeout=60).json()
    assert (reply["label"], reply["version"]) == ("red", 2)


def test_a_gallery_identifies_as_before_and_grows(cli, said):
    assert lines(cli, "faces", "identify", "door.gallery", "new") == said["identify"]
    assert {one["name"] for one in said["identify"]} == {"p100", "p101", None}
    assert lines(cli, "faces", "enroll", "door.gallery", "p102", "new/p102/p102_0001.png")[0]["people"] == 3


@pytest.mark.parametrize("name", SETTINGS)
def test_a_schedule_trains_and_pushes_nothing(cli, said, name):
    before = set(Path().glob("convpipe-workspace/[rs]*/*/*"))
    status, _, err = cli("schedule", name, "--once", "--settle", 0, *options(name))
    assert status == 0 and "Nothing changed" in err and set(Path().glob("convpipe-workspace/[rs]*/*/*")) == before


def test_a_warm_start_the_gate_rollback_and_gc(cli, said):
    folder = Path(said["colours"]["pushed"]).parent
    add_photos(Path("colours"), 2)
    (third,) = lines(cli, "run", "colours", *options("colours"))
    assert third["pushed"] == str(folder / "3") and "Against version 2" in Path(third["report"]).read_text()
    assert convpipe.load(folder / "2").trained_on() < convpipe.load(folder).trained_on()
    assert splits(Result(**third)) == splits(Result(**said["grown"]))  # as the release splits the same files

    status, _, err = cli("run", "boxes", *options("boxes"), "--set", "train.steps=2")
    assert status == 3 and "for version 1" in err

    assert lines(cli, "rollback", folder)[0]["restores"] == 2
    assert lines(cli, "gc", "--keep", 1)[0]["versions"] == []
    assert {said[name]["run"] for name in SETTINGS} <= {one["run"] for one in lines(cli, "runs")[0]["runs"]}
    for name in SETTINGS:
        assert lines(cli, "predict", Path(said[name]["pushed"]).parent, "boxes/test") == said["predict"][name]
    assert lines(cli, "evaluate", folder, "colours")[0]["metrics"]["accuracy"] > 0.9


def test_an_old_export_keeps_its_decoding_and_transparent_images_are_stored_again(cli, said):
    assert lines(cli, "predict", said["colours"]["pushed"], "drawings") == said["clear"]
    assert sum(convpipe.run("drawings", workspace="drawn", until="validate").data["examples"].values()) == 12
    plain = set(Path("convpipe-workspace/packs").rglob("*.tfrecord"))
    convpipe.run("colours", until="validate")
    assert set(Path("convpipe-workspace/packs").rglob("*.tfrecord")) == plain


def test_images_keep_their_splits_and_count_as_trained_on_when_their_files_change(said):
    before = splits(Result(**said["colours"]))
    change_all("colours", encode_again)
    assert splits(convpipe.run("colours", until="validate")) == before
    found = convpipe.evaluate(said["colours"]["pushed"], "colours").examples
    assert found["trained_on"] >= said["colours"]["data"]["examples"]["train"] and found["scored"] > 20


def test_a_warm_start_passes_on_no_hash_of_a_name(said):
    assert len(confirmed_names(said["people"]["pushed"])) > 10
    write_people(Path("others"), range(100, 130))
    result = convpipe.run("others", FACE | {"model.weights": said["people"]["pushed"]})
    assert confirmed_names(result.export) == []
    assert (
        convpipe.evaluate(result.export, "people").examples["trained_on"] == said["people"]["data"]["examples"]["train"]
    )
