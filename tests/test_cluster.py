"""Several devices and several workers, on CPU devices and loopback."""

import json
import os
import shutil
import signal
import subprocess
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
from local_server import free_port, until
from made_up import COMMAND, QUICK, as_options, stage, weights_of
from made_up_boxes import SMALL

import convpipe
from convpipe.components.training.checkpoint import Checkpoint
from convpipe.pipeline.cluster.places import Place, scheduled_place

ONE_STEP = {"train.optimizer": "sgd", "train.steps": 1, "train.batch_size": 9, "train.sync_batch_norm": True}
LONG = QUICK | {"train.steps": 600}


def history(result):
    return json.loads(Path(stage(result, "train")["path"], "history.json").read_text())


def saved_step():
    folders = list(Path().glob("*/artifacts/train/*.partial/checkpoints/checkpoint.npz"))
    return Checkpoint(folders[0].parent).load()[0].step if folders else 0


def children(process):
    return [int(pid) for pid in Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()]


@contextmanager
def running(data, settings, *more, **options):
    with subprocess.Popen(
        [*COMMAND, "run", data, *as_options(settings), *more], stderr=subprocess.PIPE, text=True, **options
    ) as process:
        try:
            yield process
        finally:
            process.kill()


@pytest.mark.parametrize(
    ("variables", "place"),
    [
        ({}, None),
        ({"SLURM_NTASKS": "4", "SLURM_PROCID": "0"}, None),
        (
            {"TF_CONFIG": '{"cluster": {"chief": ["a:1"], "worker": ["b:1"]}, "task": {"type": "worker", "index": 0}}'},
            Place(["a:1", "b:1"], 1),
        ),
        (
            {"SLURM_STEP_NUM_TASKS": "5", "SLURM_STEP_NODELIST": "a,b,c", "SLURM_STEP_TASKS_PER_NODE": "2(x2),1"}
            | {"SLURM_JOB_ID": "0", "SLURM_NODEID": "1", "SLURM_LOCALID": "1"},
            Place(["a:20000", "a:20001", "b:20000", "b:20001", "c:20000"], 3),
        ),
    ],
)
def test_a_workers_place(variables, place, monkeypatch):
    monkeypatch.setattr(os, "environ", variables)
    assert scheduled_place() == place


def test_a_bad_tf_config_is_named(cli, colours, monkeypatch):
    monkeypatch.setenv(
        "TF_CONFIG", '{"cluster": {"ps": ["a:1"], "worker": ["b:1"]}, "task": {"type": "worker", "index": 0}}'
    )
    status, _, err = cli("run", colours)
    assert status == 2 and "TF_CONFIG" in err


@pytest.mark.parametrize("other", [{"train.accumulate": 3}, {"train.xla": True}], ids=str)
def test_accumulation_and_xla_take_the_plain_step(colours, other):
    settings = {"model.name": "lenet5_original", "train.optimizer": "sgd", "train.steps": 2, "train.batch_size": 8}
    plain, changed = (weights_of(convpipe.run(colours, settings | more, until="train")) for more in ({}, other))
    assert all(np.allclose(a, b, atol=1e-5) for a, b in zip(plain, changed, strict=True))
    with pytest.raises(convpipe.InputError, match="Set it to 10 or more"):
        convpipe.run(colours, settings | {"train.accumulate": 5})


@pytest.mark.slow
@pytest.mark.parametrize("task", [pytest.param("classify", marks=pytest.mark.smoke), "detect"])
def test_one_device_two_devices_and_two_workers_take_the_same_step(task, colours, boxes):
    shutil.copytree(boxes, "boxes")
    for split in ("valid", "test"):  # so that neither divides evenly
        min(Path("boxes", split).glob("*.jpg")).unlink()
    data, settings = (colours, QUICK | ONE_STEP) if task == "classify" else ("boxes", SMALL | ONE_STEP)
    layouts = {"one": {}, "devices": {"cluster.devices": 2}, "workers": {"cluster.workers": 2}}
    one, *others = (convpipe.run(data, settings | more, name, until="evaluate") for name, more in layouts.items())
    assert any(count % 2 for name, count in one.data["examples"].items() if name != "train")
    for other in others:
        assert Path(stage(other, "train")["path"]).name == Path(stage(one, "train")["path"]).name
        assert max(np.abs(a - b).max() for a, b in zip(weights_of(one), weights_of(other), strict=True)) < 1e-5
        assert other.metrics == pytest.approx(one.metrics, abs=1e-3)
        assert history(other)["best"]["metrics"] == pytest.approx(history(one)["best"]["metrics"], abs=1e-3)


@pytest.mark.slow
def test_a_killed_worker_ends_the_job_and_one_process_resumes_it(colours):
    with running(colours, LONG | {"cluster.workers": 2}) as job:
        until(lambda: saved_step() > 0, 240)
        first, second = children(job)
        listening = subprocess.check_output(["ss", "-Hltnp"], text=True).splitlines()
        (address,) = (line.split()[3] for line in listening if f"pid={first}," in line)
        assert "%lo:" in address
        os.kill(second, signal.SIGKILL)
        assert job.wait(20) == 1 and "goes on from the last checkpoint" in job.stderr.read()
    assert not Path(f"/proc/{first}").exists()
    with running(colours, LONG, "--until", "train") as job:
        assert "resumed at step" in job.stderr.read() and job.wait() == 0


@pytest.mark.slow
def test_sigterm_saves_first_with_one_process_and_with_two(colours):
    reached = 0
    for workers in (1, 2):
        with running(colours, LONG | {"train.steps": 10**5, "cluster.workers": workers}) as job:
            until(lambda reached=reached: saved_step() > reached, 240)
            job.terminate()
            assert job.wait(30) == 143
            said = job.stderr.read()
        assert f"saved at step {saved_step():,}." in said and (workers == 1 or f"resumed at step {reached:,} " in said)
        reached = saved_step()


@pytest.mark.slow
def test_two_commands_with_tf_config_train_together_and_only_the_chief_writes(colours, classifier):
    addresses = [f"127.0.0.1:{free_port()}" for _ in range(2)]
    settings = {"model.weights": classifier.export, "train.minutes": 0.3, "train.head_first": 0.5}
    chief, other = ({"env": os.environ | {"TF_CONFIG": Place(addresses, rank).tf_config()}} for rank in range(2))
    with running(colours, settings, **chief) as first, running(colours, settings, **other) as second:
        assert "2 workers" in first.stderr.read() and (first.wait(), second.wait(20)) == (0, 0)
    (record,) = Path("convpipe-workspace/runs").glob("*/run.json")
    assert json.loads(record.read_text())["metrics"]["accuracy"] == 1


@pytest.mark.slow
def test_a_worker_that_never_joins_ends_the_job(cli, colours, monkeypatch):
    monkeypatch.setenv("TF_CONFIG", Place([f"127.0.0.1:{free_port()}" for _ in range(2)], 0).tf_config())
    status, _, err = cli("run", colours, *as_options(QUICK | {"cluster.start_seconds": 15}))
    assert status == 1 and "Not all workers joined within 15 s" in err
