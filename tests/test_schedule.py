import json
import shutil
import signal
import subprocess
import threading
import time
from datetime import datetime
from pathlib import Path

import pytest
from made_up import COMMAND, QUICK, as_options, photo, save, write_classes

import convpipe
from convpipe.components.tasks import task_named
from convpipe.pipeline import freeze as freezing
from convpipe.pipeline.config import load_config
from convpipe.pipeline.freeze import freeze
from convpipe.pipeline.schedule.changes import is_settled
from convpipe.pipeline.schedule.settling import wait_until_settled
from convpipe.pipeline.schedule.timetable import Timetable, duration
from convpipe.pipeline.schedule.units import crontab_line, systemd_units
from convpipe.pipeline.workspace import Workspace

AWKWARD = ["50% of $HOME", 'it\'s "quoted"', "back\\%slash", "; `id`"]


def test_durations():
    assert [duration(text) for text in ("90s", "6H", "1h 30m", "1.5d", "10min")] == [90, 21600, 5400, 129600, 600]


@pytest.mark.parametrize(
    "options",
    [
        [],
        ["--every", "6"],
        ["--every", "0s"],
        ["--cron", "0 3 * *"],
        ["--cron", "0 0 30 2 *"],
        ["--every", "7h", "--print", "crontab"],
    ],
)
def test_a_bad_timetable_is_the_users_fault(cli, colours, options):
    assert cli("schedule", colours, *options)[0] == 2 and not list(Path().iterdir())


def test_missed_times_are_not_made_up_for():
    assert Timetable.parse("1m", None).after(1000, 1250) == 1300
    friday = datetime(2027, 1, 1, 12).timestamp()
    assert datetime.fromtimestamp(Timetable.parse(None, "30 3 * * mon").first(friday)) == datetime(2027, 1, 4, 3, 30)


def test_a_crontab_line_keeps_the_users_text(tmp_path):
    line = crontab_line(Timetable.parse("6h", None), ["printf", "%s\\n", *AWKWARD], tmp_path)
    assert line.startswith("0 */6 * * * cd ") and "%" not in line.replace("\\%", "")
    command = line.split(" ", 5)[5].replace("\\%", "%")  # as cron hands it to the shell
    assert subprocess.check_output(["sh", "-c", command], text=True).splitlines() == AWKWARD


def test_systemd_units():
    text = systemd_units(Timetable.parse(None, "15 3,9 1 * 0"), ["run", *AWKWARD[:2]], Path("/a b"), "my photos")
    assert 'ExecStart="run" "50%% of $$HOME" "it\'s \\"quoted\\""' in text and "convpipe-my-photos.timer" in text
    assert "OnCalendar=*-*-01 03,09:15:00\nOnCalendar=Sun *-*-* 03,09:15:00" in text
    assert "OnUnitActiveSec=25200s" in systemd_units(Timetable.parse("7h", None), ["run"], Path("/"), "a")


def test_it_waits_for_a_file_that_is_being_copied():
    def copy_slowly():
        with Path("data/photo.jpg").open("ab", buffering=0) as stream:
            for _ in range(12):
                stream.write(b"x")
                time.sleep(0.1)

    save(photo(0), "data/first.png")
    copy = threading.Thread(target=copy_slowly)
    copy.start()
    wait_until_settled("data", 0.7, threading.Event())
    assert Path("data/photo.jpg").stat().st_size == 12
    copy.join()


def test_a_round_does_nothing_if_nothing_changed_or_another_is_running(cli, classifier, colours, classifier_workspace):
    shutil.copytree(classifier_workspace, "convpipe-workspace")
    convpipe.run(colours, QUICK)
    runs = set(Path("convpipe-workspace/runs").iterdir())
    options = ["schedule", colours, "--once", "--settle", 0, "--on-push", "touch pushed", *as_options(QUICK)]
    assert "Nothing changed" in cli(*options)[2]
    with Workspace.open(None).lock("schedule-colours"):
        assert "still running" in cli(*options, "--set", "seed=1")[2]
    assert set(Path("convpipe-workspace/runs").iterdir()) == runs and not Path("pushed").exists()


def test_a_failure_reaches_its_command_as_text(cli):
    status = cli(
        "schedule", "$(touch owned)", "--once", "--on-failure", 'echo "$CONVPIPE_STATUS $CONVPIPE_MESSAGE" > said'
    )[0]
    assert status == 2 and not Path("owned").exists()
    assert Path("said").read_text().startswith("failed ") and "$(touch owned)" in Path("said").read_text()


@pytest.mark.slow
def test_it_survives_a_failure_pushes_keeps_few_runs_and_stops_on_sigterm():
    def wait_for(condition):
        deadline = time.monotonic() + 240
        while not condition():
            assert time.monotonic() < deadline and process.poll() is None, Path("log").read_text()
            time.sleep(0.2)

    data = write_classes(Path("data"), 12, classes={"red": (200, 50, 40)})
    hooks = ["--on-failure", "echo $CONVPIPE_STATUS >> events", "--on-push", "echo $CONVPIPE_PUSHED >> events"]
    options = ["--every", "1s", "--keep", "2", "--settle", "1", *hooks, *as_options(QUICK | {"push.to": "served"})]
    Path("events").touch()
    with Path("log").open("w") as log, subprocess.Popen([*COMMAND, "schedule", data, *options], stderr=log) as process:
        try:
            wait_for(lambda: Path("events").read_text().count("failed") >= 2)  # one class is too few
            write_classes(data, 12, 1)
            wait_for(lambda: "served/1" in Path("events").read_text() and "Nothing changed" in Path("log").read_text())
            assert len(list(Path("convpipe-workspace/runs").iterdir())) == 2
            save(photo(77, (200, 50, 40)), data / "red/new.png")
            wait_for(lambda: "augment   validate changed" in Path("log").read_text())
        finally:
            process.send_signal(signal.SIGTERM)
        assert process.wait(30) == 0
    newest = max(Path("convpipe-workspace/runs").glob("*/run.json"))
    assert json.loads(newest.read_text())["status"] == "unfinished" and not Path("served/2").exists()
    assert Path("events").read_text().splitlines()[-1].endswith("served/1")


@pytest.fixture
def has_work(classifier, colours, classifier_workspace):
    """Call it with settings to learn whether a round would run the pipeline, after a run with `QUICK`."""
    shutil.copytree(classifier_workspace, "convpipe-workspace")
    convpipe.run(colours, QUICK)

    def ask(settings, data=colours):
        with Workspace.open(None) as workspace:
            return not is_settled(freeze(load_config(data, settings), workspace), workspace)

    return ask


def test_only_the_data_and_what_the_user_wrote_start_a_round(has_work, colours):
    assert not has_work(QUICK) and not has_work(QUICK | {"seed": 0, "cluster.workers": 2})
    assert has_work(QUICK | {"seed": 1}) and has_work(QUICK | {"push.min.accuracy": 0.5})
    assert has_work({key: value for key, value in QUICK.items() if key != "train.batch_size"})
    moved = shutil.copytree(colours, Path("moved/colours"))
    assert not has_work(QUICK, moved)
    (moved / "red/1.png").rename(moved / "blue/was-red.png")
    assert has_work(QUICK, moved)

    convpipe.run(colours, QUICK | {"seed": 5}, until="validate")  # an experiment that never met the gate
    assert not has_work(QUICK)


@pytest.mark.parametrize("recorded", [True, False], ids=["a run of today", "a run of 0.1"])
def test_new_defaults_and_new_libraries_start_no_round(has_work, monkeypatch, recorded):
    for path in () if recorded else Path("convpipe-workspace/runs").glob("*/written.json"):
        path.unlink()
    complete = freezing.complete

    def with_new_defaults(config, *rest):
        config = complete(config, *rest)
        return config.model_copy(update={"train": config.train.model_copy(update={"warmup": 0.2})})

    monkeypatch.setattr(freezing, "complete", with_new_defaults)
    monkeypatch.setattr(type(task_named("classify").preprocessor), "default_augment", ["flip"])
    monkeypatch.setattr("convpipe.pipeline.dependencies.library_version", lambda name: "99")
    assert not has_work(QUICK)
    assert has_work(QUICK | {"augment": ["flip"]}) and has_work({"model.name": "resnet8"})
