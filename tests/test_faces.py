"""The face task, and the commands that use its models."""

import gzip
import json
import shutil
import stat
import zipfile
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from made_up import index_of, photo, save
from PIL import Image

import convpipe
from convpipe.components.export.evidence import Evidence
from convpipe.components.inference.manifest import seal
from convpipe.components.tasks import task_named
from convpipe.components.tasks.base.spec import ModelSpec
from convpipe.components.tasks.face.labels import identity_of

FACE = {
    "task": "face",
    "model.name": "triplet",
    "model.backbone": "resnet8",
    "model.input_size": 16,
    "train.steps": 40,
    "train.batch_size": 16,
}
FACE |= {"data.splits": {"validation": 0.35}}  # with only a few people there, the threshold is cautious


def write_people(root, people, photos=5):
    """A person is a pattern, and each photo adds one of its own."""
    for person in people:
        for number in range(1, photos + 1):
            image = Image.blend(photo([7, person], size=(40, 40)), photo([8, person, number], size=(40, 40)), 0.2)
            save(image, root / f"p{person}" / f"p{person}_{number:04}.png")
    return root


@pytest.fixture(scope="module")
def people(tmp_path_factory):
    return write_people(tmp_path_factory.mktemp("people"), range(40))


@pytest.fixture(scope="module")
def face(people, tmp_path_factory):
    return convpipe.run(people, FACE, tmp_path_factory.mktemp("face"))


@pytest.fixture
def strangers():
    return write_people(Path("new"), range(100, 106))


def test_splits_are_by_person_and_unseen_people_are_told_apart(face):
    splits = {(one.name.partition("/")[0], one.split) for one in index_of(face).examples}
    assert len(splits) == 40 and min(Counter(split for _, split in splits).values()) >= 2
    assert face.metrics["auc"] > 0.95 and face.data["classes"] == []
    (answer,) = convpipe.load(face.export).predict(photo(1))
    assert np.linalg.norm(answer["embedding"]) == pytest.approx(1, abs=1e-5)


def test_a_person_in_two_given_splits_is_not_trained_on():
    write_people(Path("data/train"), range(10), 3)
    write_people(Path("data/test"), [20, 21], 2)
    save(photo(5), "data/test/P3/other.png")
    result = convpipe.run("data", {"task": "face"}, until="validate")
    assert [one.split for one in index_of(result).examples if "p3/" in one.name.lower()] == ["test"]


def test_new_photos_of_a_trained_person_are_in_no_figure(face, strangers):
    trained = index_of(face).split("train")[0].name.partition("/")[0]
    save(photo(9), strangers / trained / "new.png")
    assert convpipe.evaluate(face.export, strangers).examples == {"scored": 30, "trained_on": 1, "unknown_class": 0}
    assert not any(trained.encode() + b"/" in path.read_bytes() for path in Path(face.export, "assets.extra").iterdir())


def test_a_batch_is_p_people_by_k_photos(face):
    examples, options = index_of(face).split("train"), {"photos_each": 4}
    objective = task_named("face").objective(
        ModelSpec("face", "triplet", "resnet8", "none", (16, 16), [], options=options)
    )
    order = objective.epoch_order(examples, np.random.default_rng(0))
    assert set(order) == set(range(len(examples)))
    assert all(len({examples[n].labels.identity for n in run}) == 1 for run in order.reshape(-1, 4))


@pytest.mark.parametrize("name", ["pairs", "arcface"])
def test_the_other_losses_learn(people, name):
    assert convpipe.run(people, FACE | {"model.name": name}, until="evaluate").metrics["auc"] > 0.95


def test_a_warm_start_begins_as_its_parent(people, face):
    result = convpipe.run(people, FACE | {"model.weights": face.export, "train.steps": 1}, until="train")
    first = json.loads(Path(result.stages[-1]["path"], "history.json").read_text())["checks"][0]
    assert first["step"] == 0 and first["metrics"]["spread"] == pytest.approx(face.validation_metrics["spread"], 0.02)


@pytest.mark.parametrize(
    ("setting", "remedy"), [({"train.batch_size": 4}, "8 or more"), ({"data.classes": ["p1"]}, "Leave it out")]
)
def test_settings_that_cannot_work(people, setting, remedy):
    with pytest.raises(convpipe.InputError, match=remedy):
        convpipe.run(people, FACE | setting)


def test_roboflows_names_do_not_join_people():
    for person, number in np.ndindex(14, 2):
        save(photo([person, number]), f"data/p{person}/{number}_jpg.rf.{person * 2 + number:032x}.jpg")
    assert min(convpipe.run("data", {"task": "face"}, until="validate").data["examples"].values()) >= 4


def test_init_writes_a_config_for_the_task(cli, people):
    Path("face.yaml").write_text(cli("init", people, "--task", "face")[1])
    assert convpipe.run("face.yaml", until="ingest").task == "face"


def test_a_collapse_stops_the_run(people, monkeypatch):
    def pull_all_together(embeddings, *_):
        return -20 * sum(embeddings[n, 0] for n in range(16)), 16.0

    monkeypatch.setattr("convpipe.components.tasks.face.objective.triplet_loss", pull_all_together)
    with pytest.raises(convpipe.ConvpipeError, match="collapsed"):
        convpipe.run(people, FACE | {"train.learning_rate": 0.1})


def test_verify(cli, face, strangers):
    def same(a, b):
        return json.loads(cli("faces", "verify", face.export, strangers / a, strangers / b, "--json")[1])["same"]

    assert same("p100/p100_0001.png", "p100/p100_0002.png") and not same("p100/p100_0001.png", "p101/p101_0001.png")


def test_a_gallery(cli, face, strangers, classifier):
    shutil.copytree(face.export, "model")
    first = {person: strangers / person / f"{person}_0001.png" for person in ("p100", "p101")}
    assert cli("faces", "enroll", "g", "Ann", first["p100"])[0] == 2
    assert cli("faces", "enroll", "g", "Ann", first["p100"], "--model", classifier.export)[0] == 2
    assert cli("faces", "enroll", "g", "Ann", first["p100"], "--model", "model")[0] == 0
    manifest = Path("model/assets.extra/convpipe.json")
    manifest.write_text(manifest.read_text().replace('"id": "', '"id": "x-'))
    seal(Path("model"))
    assert "not made with it" in cli("faces", "enroll", "g", "Bo", first["p101"], "--model", "model")[2]
    shutil.rmtree("model")
    before = Path("g").read_bytes()
    assert cli("faces", "enroll", "g", "Bo", first["p101"], "missing.png")[0] == 2
    assert (
        "enrolled as 'Ann'" in cli("faces", "enroll", "g", "Bo", first["p100"])[2] and Path("g").read_bytes() == before
    )
    assert cli("faces", "enroll", "g", "../Bo <b>", first["p101"])[0] == 0
    assert stat.S_IMODE(Path("g").stat().st_mode) == 0o600
    assert not [name for name in zipfile.ZipFile("g").namelist() if "png" in name or "evidence" in name]
    assert b"identities" not in zipfile.ZipFile("g").read("model/assets.extra/convpipe.json")

    def names():
        photos = [strangers / person / f"{person}_0002.png" for person in ("p100", "p101", "p102")]
        return [json.loads(line)["name"] for line in cli("faces", "identify", "g", *photos, "--json")[1].splitlines()]

    assert names() == ["Ann", "../Bo <b>", None]
    assert cli("faces", "remove", "g", " ann")[0] == 0 and cli("faces", "remove", "g", "Ann")[0] == 2
    assert json.loads(cli("faces", "list", "g", "--json")[1]) == {"people": {"../Bo <b>": 1}}
    assert "not recognised" in cli("faces", "identify", "g", first["p100"])[1]


def test_another_file_is_never_taken_for_a_gallery(cli, face):
    data = save(photo(0), "me.png").read_bytes()
    assert cli("faces", "enroll", "me.png", "Ann", "me.png", "--model", face.export)[0] == 2
    assert Path("me.png").read_bytes() == data


@pytest.mark.parametrize(("separator", "cell"), [("\t", "{}"), (" ", "{}"), (";", "{}"), (",", '"{}"'), (",", "{}.0")])
def test_a_file_of_pairs(cli, face, strangers, separator, cell):
    rows = [("5", "2")]
    for n in range(100, 105):
        rows += [(f"p{n}", "1", "2"), (f"P{n}", "3", "4"), *((f"p{n}", "1", f"p{n + 1}", k) for k in "12")]
    lines = (separator.join(cell.format(one) if one.isdecimal() else one for one in row) for row in rows)
    Path("pairs.txt").write_text("\ufeffMy pairs of 2026\r\n" + "\r\n".join(lines))
    found = json.loads(cli("faces", "pairs", face.export, strangers, "pairs.txt", "--json")[1])
    assert found["pairs"] == 20 and found["accuracy"] >= 0.9


@pytest.mark.parametrize(("text", "cause"), [("name,first,second\n", "several pairs"), ("p100,n/a,2\n", "line 1")])
def test_a_file_without_pairs_says_so(cli, face, strangers, text, cause):
    Path("pairs.csv").write_text(text)
    status, _, error = cli("faces", "pairs", face.export, strangers, "pairs.csv")
    assert status == 2 and cause in error


@pytest.mark.slow
def test_retraining_with_new_people_passes_the_gate_and_converts(people):
    shutil.copytree(people, "data")
    settings = FACE | {"model.name": "arcface", "model.weights": "serving", "export.formats": ["onnx", "litert"]}
    convpipe.run("data", settings)
    write_people(Path("data"), range(50, 60))
    assert Path(convpipe.run("data", settings).pushed).name == "2"


def confirmed_names(export):
    """Those of p0 to p59 that a guess confirms in any file of the export."""
    files = (path for path in Path(export).rglob("*") if path.is_file())
    text = b"".join(gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes() for path in files)
    return [number for number in range(60) if identity_of(f"p{number}").encode() in text]


@pytest.mark.slow
def test_no_guessed_name_can_be_tested_and_a_warm_start_still_knows_its_people(people):
    settings = FACE | {"model.name": "arcface", "train.steps": 10, "push.to": "served", "model.weights": "serving"}
    first = convpipe.run(people, settings)
    trained = {one.name.partition("/")[0] for one in index_of(first).split("train")}
    data = write_people(Path("data"), range(50, 60))
    for number in range(40):  # the same people, in new photos
        for more in range(3):
            save(photo([9, number, more], size=(40, 40)), data / f"p{number}/{more}.png")
    second = convpipe.run(data, settings | {"data.split_seed": 1}, "another", push=False)
    assert confirmed_names(first.pushed) == confirmed_names(second.export) == []
    tested = {one.id for one in Evidence.load(Path(second.export)).test}
    assert trained.isdisjoint(
        one.name.partition("/")[0] for one in index_of(second).examples if one.record.id in tested
    )


def test_without_the_secret_nothing_is_measured(face, strangers, monkeypatch, tmp_path):
    export, secret = shutil.copytree(face.export, "export"), next(Path(face.export).parents[3].glob("secrets/*"))
    assert stat.S_IMODE(secret.stat().st_mode) == 0o600
    save(photo(9), strangers / index_of(face).split("train")[0].name.partition("/")[0] / "new.png")
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    with pytest.raises(convpipe.InputError, match="Set CONVPIPE_SECRET"):
        convpipe.evaluate(export, strangers)
    for text, trained_on in ((secret.read_text(), 1), ("none", 0)):
        monkeypatch.setenv("CONVPIPE_SECRET", text)
        assert convpipe.evaluate(export, strangers).examples["trained_on"] == trained_on
