import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest
from made_up import COLOURS, COMMAND, QUICK, as_options, index_of, photo, save, stage, write_classes

import convpipe
from convpipe.pipeline import fingerprints
from convpipe.pipeline.config import load_config
from convpipe.pipeline.freeze import freeze
from convpipe.pipeline.runner import execute
from convpipe.pipeline.stages import stages_until
from convpipe.pipeline.workspace import Workspace

NAMES = ["ingest", "validate", "augment", "build", "train", "evaluate", "export", "push"]


def ran(result):
    return {one["name"]: one["reason"] for one in result.stages if one["status"] == "ran"}


def test_a_first_run_makes_everything(classifier):
    assert list(ran(classifier)) == NAMES
    assert classifier.data["classes"] == list(COLOURS) and sum(classifier.data["examples"].values()) == 60
    assert classifier.metrics["accuracy"] == 1
    assert (Path(classifier.pushed) / "saved_model.pb").is_file()
    lineage = json.loads((Path(stage(classifier, "train")["path"]) / "artifact.json").read_text())
    assert lineage["format_version"] == 2 and lineage["settings"]["train.steps"] == 40
    assert lineage["inputs"]["build"] == Path(stage(classifier, "build")["path"]).name


def test_the_same_command_again_is_cached_and_imports_nothing_heavy(classifier, colours, classifier_workspace):
    command = [sys.executable, "-X", "importtime", *COMMAND[1:], "run", colours, "--json", *as_options(QUICK)]
    done = subprocess.run([*command, "--workspace", classifier_workspace], capture_output=True, text=True, check=True)
    again = json.loads(done.stdout)
    assert [one["status"] for one in again["stages"]] == ["cached"] * 8
    assert (again["metrics"], again["export"]) == (classifier.metrics, classifier.export)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "numpy" in imported and not imported & {"tensorflow", "keras", "apache_beam", "matplotlib", "sklearn"}


def test_a_changed_train_setting_reruns_train_and_what_follows(classifier, colours, classifier_workspace, tmp_path):
    shutil.copytree(classifier_workspace, tmp_path / "copy")
    result = convpipe.run(colours, QUICK | {"train.steps": 41}, tmp_path / "copy")
    assert list(ran(result)) == NAMES[4:]
    assert ran(result)["train"] == "train.steps 40 -> 41" and ran(result)["evaluate"] == "train changed"
    assert Path(result.pushed).name == "2"


def test_paths_enter_no_key(classifier, colours, classifier_workspace, tmp_path):
    shutil.copytree(colours, tmp_path / "moved")
    result = convpipe.run(tmp_path / "moved", QUICK | {"push.to": "elsewhere"}, classifier_workspace)
    assert list(ran(result)) == ["push"]


def test_changed_bytes_at_the_same_size_and_mtime_rerun_ingest(tmp_path, monkeypatch):
    monkeypatch.setattr(fingerprints, "SETTLED_NANOSECONDS", 0)  # so that the first hashes are remembered
    data = write_classes(tmp_path / "data", 5)
    path = save(photo(1, size=(20, 20)), data / "red/x.bmp")
    before = path.stat()
    convpipe.run(data, until="ingest")
    time.sleep(0.02)
    save(photo(2, size=(20, 20)), path)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert path.stat().st_size == before.st_size
    assert ran(convpipe.run(data, until="ingest")) == {"ingest": "1 image changed"}

    monkeypatch.setattr(fingerprints, "file_id", lambda path: pytest.fail("an unchanged file was read again"))
    assert ran(convpipe.run(data, until="ingest")) == {}


def test_new_files_cost_only_their_own_disk(tmp_path):
    data = write_classes(tmp_path / "data", 5)
    convpipe.run(data, until="ingest")
    packs = set(tmp_path.rglob("*.tfrecord"))
    added = save(photo(99), data / "red/new.png")
    assert ran(convpipe.run(data, until="ingest")) == {"ingest": "1 image added"}
    (new,) = set(tmp_path.rglob("*.tfrecord")) - packs
    assert new.stat().st_size == added.stat().st_size + 16


def test_stages_that_were_not_reached_are_null(cli, colours):
    status, out, _ = cli("run", colours, "--until", "validate", "--json")
    result = json.loads(out)
    assert status == 0 and Path(result["report"]).is_file()
    assert [result[key] for key in ("validation_metrics", "metrics", "export", "pushed")] == [None] * 4
    assert [(one["run"], one["status"]) for one in json.loads(cli("runs", "--json")[1])["runs"]] == [
        (result["run"], "done")
    ]
    assert result["run"] in cli("runs")[1]


def test_a_frozen_run_ignores_new_files_and_notices_changed_ones(tmp_path):
    data, workspace = write_classes(tmp_path / "data", 5), Workspace.open(None)
    run = freeze(load_config(data), workspace)
    late = save(photo(50), data / "red/late.png")
    assert sum(execute(run, stages_until("validate"), workspace).data["examples"].values()) == 15
    run = freeze(load_config(data), workspace)
    save(photo(51), late)
    with pytest.raises(convpipe.InputError, match=r"late\.png: it changed"):
        execute(run, stages_until("ingest"), workspace)


def test_a_workspace_of_a_later_format_is_refused(colours):
    convpipe.run(colours, until="ingest")
    Path("convpipe-workspace/convpipe-workspace.json").write_text('{"format_version": 99}')
    with pytest.raises(convpipe.InputError, match="Upgrade convpipe"):
        convpipe.run(colours)


@pytest.mark.slow
def test_two_runs_at_once_share_the_work_and_the_terminal_is_free_of_noise(colours):
    command = [*COMMAND, "run", colours, "--json", *as_options(QUICK)]
    environment = {key: value for key, value in os.environ.items() if not key.startswith("TF_")}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, "env": environment}
    outputs = [process.communicate() for process in [subprocess.Popen(command, **pipes) for _ in range(2)]]
    first, second = (json.loads(out) for out, _ in outputs)
    for one, other in zip(first["stages"], second["stages"], strict=True):
        assert sorted([one["status"], other["status"]]) == ["cached", "ran"]
    assert first["pushed"] == second["pushed"]
    for line in (outputs[0][1] + outputs[1][1]).splitlines():
        assert line.startswith(("colours: ", "    ", *NAMES)) and "Warning" not in line, line


def test_naming_the_device_that_auto_chose_trains_nothing(classifier, colours, classifier_workspace):
    again = convpipe.run(colours, QUICK | {"train.device": "cpu"}, classifier_workspace, until="train")
    assert stage(again, "train")["status"] == "cached"


def test_a_path_is_never_read_as_a_pattern(colours, classifier, tmp_path):
    odd = tmp_path / "photos [2] *?"
    result = convpipe.run(shutil.copytree(colours, odd / "colours"), QUICK, odd / "workspace")
    assert result.metrics == classifier.metrics
    assert convpipe.load(result.pushed).predict(odd / "colours") == convpipe.load(classifier.export).predict(
        odd / "colours"
    )


def test_a_listing_and_an_index_of_many_lines_read_as_those_of_one(colours, monkeypatch):
    whole = index_of(convpipe.run(colours, workspace="whole", until="validate"))
    monkeypatch.setattr("convpipe.components.files.ITEMS_PER_LINE", 7)
    parted = index_of(convpipe.run(colours, until="validate"))
    assert [(one.name, one.split) for one in parted.examples] == [(one.name, one.split) for one in whole.examples]
    assert len(parted.examples) == 60
