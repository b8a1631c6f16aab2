"""The gate, warm starts, rollback and gc, through whole runs."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from made_up import COLOURS, QUICK, as_options, index_of, photo, save, stage, weights_of, write_classes
from made_up_boxes import SMALL

import convpipe
from convpipe.components.export.evidence import Evidence
from convpipe.components.inference.manifest import MANIFEST, Manifest, seal
from convpipe.components.registry.folder import ServingFolder
from convpipe.components.registry.gate.floors import broken_floors
from convpipe.pipeline.workspace import Workspace

WARM = QUICK | {"model.weights": "serving", "push.to": "served"}


def ran(result):
    return [one["name"] for one in result.stages if one["status"] == "ran"]


def shuffle_labels(data, seed=0):
    paths = sorted(data.glob("*/*.*"))
    folders = np.random.default_rng(seed).permutation([path.parent.name for path in paths])
    return {
        path: path.rename(data / name / f"was-{path.parent.name}-{path.name}")
        for path, name in zip(paths, folders, strict=True)
    }


def play_a_week(cli, data, add_photos, add_class, settings):
    def run(**more):
        return convpipe.run(data, settings | more)

    first = run()
    assert Path(first.pushed).name == "1"

    add_photos()
    second = run()
    assert Path(second.pushed).name == "2" and "smallest detectable drop" in Path(second.report).read_text()
    assert convpipe.load(first.pushed).trained_on() < convpipe.load(second.pushed).trained_on()

    again = run()  # although `serving` is now another model
    assert ran(again) == [] and again.pushed == second.pushed

    moves = shuffle_labels(data)
    status, out, err = cli("run", data, "--json", *as_options(settings))
    assert status == 3 and json.loads(out)["pushed"] is None and "push.override" in err and "relabelled" in err
    for old, new in moves.items():
        new.rename(old)
    assert ran(run()) == []

    add_class()
    third = run()
    assert Path(third.pushed).name == "3" and "with the new classes" in Path(third.report).read_text()
    assert "drift" in {one["kind"] for one in third.data["findings"]}
    assert convpipe.load("served").classes == third.data["classes"] != second.data["classes"]

    assert cli("rollback", "served")[0] == 0
    with pytest.raises(convpipe.Refused, match="rollback that made version 4") as refusal:
        run()
    assert ran(refusal.value.result) == ["push"]
    assert convpipe.load("served").manifest.id == Manifest.load(Path(second.pushed)).id

    assert cli("gc", "--keep", 1, "--keep-versions", 1)[0] == 0
    assert Path(run(**{"push.override": "the new class is wanted"}).pushed).name == "5"
    event = ServingFolder(Path("served")).history()[-1]
    assert (event.override, event.best) == ("the new class is wanted", [5]) and "rollback" in event.overridden[0]
    return third


def test_a_week_on_made_up_photos(cli):
    data = write_classes(Path("data"), 40)

    def add_photos():
        for name, colour in COLOURS.items():
            for number in range(5):
                save(photo([9, number, *colour], colour), data / name / f"new{number}.png")

    third = play_a_week(cli, data, add_photos, lambda: write_classes(data, 40, 7, {"amber": (230, 200, 30)}), WARM)
    assert third.metrics["accuracy"] > 0.9


@pytest.mark.slow
def test_a_week_on_real_flowers(cli, shared, imagenet):
    imagenet("mobilenetv3"), imagenet("dinov2_small")

    def add(names, part):
        for name in names:
            Path("data", name).mkdir(parents=True, exist_ok=True)
            for path in sorted((shared / "flowers" / name).iterdir())[part]:
                shutil.copyfile(path, Path("data", name, path.name))

    four = ["dandelion", "roses", "sunflowers", "tulips"]
    add(four, slice(70))
    settings = {"model.weights": "serving", "model.input_size": 112, "push.to": "served"}
    steps = lambda: add(four, slice(70, 90)), lambda: add(["daisy"], slice(90))
    assert play_a_week(cli, Path("data"), *steps, settings).metrics["accuracy"] > 0.65


def test_floors_by_class_and_nan(classifier):
    manifest = Manifest.load(Path(classifier.export))
    assert manifest.by_class["recall"] == dict.fromkeys(COLOURS, 1)
    manifest.by_class["recall"]["red"] = 0.5
    assert broken_floors(manifest, {"recall": {"*": 0.9, "red": 0.5}}, {}) == []
    assert "recall of 'red' is 0.5000" in broken_floors(manifest, {"recall": {"*": 0.9}}, {})[0]
    assert "nothing to measure" in broken_floors(manifest, {"recall": {"rde": 0.1}}, {})[0]
    manifest.metrics["log_loss"] = float("nan")
    manifest.save(Path())
    assert broken_floors(Manifest.load(Path()), {}, {}) == ["log_loss is NaN on the test split."]


def test_an_override_cannot_stay_in_a_file_and_lifts_no_floor(classifier, colours, classifier_workspace):
    Path("c.yaml").write_text(f"data: {{path: {colours}}}\npush: {{override: always}}")
    with pytest.raises(convpipe.InputError, match="every run"):
        convpipe.run("c.yaml")
    with pytest.raises(convpipe.Refused, match="recall of 'red'"):
        convpipe.run(colours, QUICK | {"push.min.recall.red": "1.5", "push.override": "x"}, classifier_workspace)


def test_a_model_that_lost_a_class_is_refused(classifier, colours):
    shutil.copytree(Path(classifier.pushed), "served/1")
    with pytest.raises(convpipe.Refused, match="lacks 1 class that version 1 knows: 'green'"):
        convpipe.run(colours, QUICK | {"push.to": "served", "data.classes": ["red", "blue"], "push.override": "x"})
    assert not Path("served/2").exists()  # nobody had seen that refusal yet


def test_no_figure_includes_what_an_ancestor_trained_on(classifier, colours):
    result = convpipe.run(colours, QUICK | {"model.weights": classifier.pushed, "data.split_seed": 3})
    seen, exported = convpipe.load(classifier.export).trained_on(), convpipe.load(result.export)
    fresh = {one.record.id for one in index_of(result).split("test")} - seen
    assert {one.id for one in Evidence.load(exported.path).test} == fresh and len(fresh) < result.data["examples"][
        "test"
    ]
    assert seen < exported.trained_on() and "leak" in {one["kind"] for one in result.data["findings"]}


def test_a_warm_start_matches_a_detectors_classes_by_name(detector, boxes):
    import keras

    classes = detector.data["classes"]
    result = convpipe.run(boxes, {"model.weights": detector.export, "data.classes": classes[::-1]}, until="build")
    images = np.random.default_rng(0).uniform(0, 255, (2, 64, 64, 3))
    old, new = (
        keras.saving.load_model(Path(folder) / "model.keras")(images)[0].numpy().reshape(-1, 48 + len(classes))
        for folder in (detector.export, stage(result, "build")["path"])
    )
    assert np.allclose(np.hstack([new[:, :48], new[:, :47:-1]]), old, atol=1e-5)
    with pytest.raises(convpipe.InputError, match="built on resnet8"):
        convpipe.run(boxes, {"model.weights": detector.export, "model.backbone": "resnet20"}, until="build")


def test_an_earlier_run_of_another_task_gives_its_backbone(classifier, classifier_workspace, boxes):
    import keras

    shutil.copytree(classifier_workspace, "copy")
    result = convpipe.run(boxes, {"model.weights": f"run:{classifier.run}"}, "copy", until="build")
    built = keras.saving.load_model(Path(stage(result, "build")["path"]) / "model.keras")
    assert np.array_equal(built.get_layer("conv1").kernel, weights_of(classifier)[0])


@pytest.mark.slow
def test_a_worse_detector_is_refused(detector, boxes):
    shutil.copytree(detector.pushed, "served/1")
    with pytest.raises(convpipe.Refused, match=r"ap is 0\.\d+, against") as refusal:
        convpipe.run(boxes, SMALL | {"train.steps": 2, "push.to": "served"})
    assert f"against {detector.metrics['ap']:.3f} for version 1" in str(refusal.value)


def publish_models(export, names):
    """Versions that differ in name only, each the best so far."""
    from convpipe.components.registry.folder import Event

    folder = ServingFolder(Path("served"))
    for name in names:
        shutil.copytree(export, name)
        (name / MANIFEST).write_text((name / MANIFEST).read_text().replace('",\n  "plan"', f'{name}",\n  "plan"'))
        seal(name)
        with folder.locked():
            folder.publish(name, Event(folder.newest() + 1, Manifest.load(name).model_id, [folder.newest() + 1]))
    return folder


def test_rollbacks_go_further_back_and_can_be_undone(cli, classifier):
    folder = publish_models(classifier.export, map(Path, "abc"))
    assert [json.loads(cli("rollback", "served", "--json")[1])["restores"] for _ in range(2)] == [2, 1]
    assert folder.best() == [1] and len(folder.rejected()) == 2
    status, _, err = cli("rollback", "served")
    assert status == 2 and "no earlier model" in err
    assert cli("rollback", "served", "--to", 3)[0] == 0 and Manifest.load(Path("c")).model_id not in folder.rejected()
    assert [cli("rollback", *more)[0] for more in (["served", "--to", 3], ["served", "--to", 77], ["nowhere"])] == [
        2
    ] * 3
    assert not Path("nowhere").exists()


def test_gc_keeps_what_is_served_and_what_the_gate_needs(cli):
    data = write_classes(Path("data"), 8)
    first = convpipe.run(data, QUICK)
    for seed in (1, 2, 3):  # all files are replaced
        last = convpipe.run(write_classes(data, 8, seed), until="validate")
    mine = [save(photo(0), f"convpipe-workspace/{folder}/mine.png") for folder in ("artifacts/train", "unpacked/a")]
    before = set(Path().rglob("*"))
    planned = json.loads(cli("gc", "--keep", 1, "--dry-run", "--json")[1])
    assert set(Path().rglob("*")) == before
    with Workspace.open(None) as workspace:
        workspace.create()
        status, _, err = cli("gc", "--keep", 0)
        assert status == 1 and "a run is using it" in err
    assert json.loads(cli("gc", "--keep", 1, "--json")[1]) == planned and len(planned["runs"]) == 2
    assert [one["run"] for one in json.loads(cli("runs", "--json")[1])["runs"]] == [last.run, first.run]
    assert all(path.exists() for path in mine)
    assert sum(len(catalogue.records) for _, catalogue in workspace.packs.catalogues()) == 48
    assert ran(convpipe.run(data, until="validate")) == []
    assert ran(convpipe.run(write_classes(data, 8), QUICK)) == []


def test_compare(cli):
    data = write_classes(Path("data"), 8)
    first = convpipe.run(data, until="validate")
    save(photo(5), data / "red/new.png")
    second = convpipe.run(data, {"train.epochs": 3}, until="validate")
    found = json.loads(cli("compare", first.run, second.run[-6:], "--json")[1])
    assert (found["config"], found["files"]) == ({"train.epochs": [None, 3]}, ["1 image added"])
    assert sum(after - before for before, after in found["data"].values()) == 1
    assert "train.epochs" in cli("compare", first.run, second.run)[1] and cli("compare", "2", "x")[0] == 2


def test_tensorboard_reads_the_logs(colours):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    folder = Path(stage(convpipe.run(colours, QUICK | {"train.tensorboard": True}, until="train"), "train")["path"])
    checks = json.loads((folder / "history.json").read_text())["checks"]
    events = EventAccumulator(str(folder / "tensorboard")).Reload().Tensors("validation/accuracy")
    assert [event.step for event in events] == [check["step"] for check in checks]


@pytest.mark.parametrize("weights", ["none", "serving"])
def test_weights_in_service_are_not_pushed_again_after_an_upgrade(colours, monkeypatch, weights):
    settings = QUICK | {"model.weights": weights, "train.steps": 10}
    first = convpipe.run(colours, settings)
    monkeypatch.setattr("convpipe.pipeline.dependencies.library_version", lambda name: "99")
    again = convpipe.run(colours, settings)
    assert "export" in ran(again) and "push" not in ran(again) and again.pushed == first.pushed


def test_the_same_weights_are_pushed_in_a_new_format_or_with_other_class_names(
    classifier, colours, classifier_workspace
):
    shutil.copytree(classifier_workspace, "convpipe-workspace")
    shutil.copytree(classifier.pushed, "served/1")
    settings = QUICK | {"push.to": "served"}
    assert Path(convpipe.run(colours, settings | {"export.formats": ["onnx"]}).pushed, "onnx").is_dir()
    assert Path(convpipe.run(colours, settings).pushed).name == "2"
    manifest = Path("served/2") / MANIFEST
    manifest.write_text(manifest.read_text().replace('"red"', '"rouge"'))
    seal(Path("served/2"))
    with pytest.raises(convpipe.Refused, match="lacks 1 class"):
        convpipe.run(colours, settings)
