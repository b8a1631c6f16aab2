"""The data loader gives the same batches from threads, from processes, from its cache and from the packs."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import psutil
import pytest
from made_up import QUICK, index_of, stage, weights_of

import convpipe
from convpipe.components import transforms
from convpipe.components.errors import ConvpipeError, Damaged
from convpipe.components.files import read_json
from convpipe.components.tasks import task_named
from convpipe.components.tasks.base.spec import ModelSpec
from convpipe.components.training import data_loader
from convpipe.pipeline.workspace import Workspace


def loader_of(result, share=slice(None)):
    spec = read_json(Path(stage(result, "build")["path"]) / "plan.json", ModelSpec)
    recipe = read_json(Path(stage(result, "augment")["path"]) / "recipe.json", transforms.Augmentations)
    task, packs = task_named(spec.task), Workspace.open(Workspace.around(Path(result.report))).packs
    return data_loader.DataLoader(task, task.objective(spec), packs, index_of(result).split("train"), recipe, 0, share)


def readers(parent=None):
    return [one for one in psutil.Process(parent).children() if "LokyProcess" in " ".join(one.cmdline())]


@pytest.mark.parametrize("cache_bytes", [0, 2**30])
def test_processes_give_the_batches_of_threads_and_load_no_tensorflow(detector, monkeypatch, cache_bytes):
    monkeypatch.setattr(data_loader, "CACHE_BYTES", cache_bytes)
    loader = loader_of(detector)
    with loader.in_processes(2, 8):
        batches = list(loader.batches(range(16), 8, 100))
        mapped = [region.path for process in readers() for region in process.memory_maps()]
    assert any("cv2" in path for path in mapped) and not any("tensorflow" in path for path in mapped)
    for step, (images, targets) in enumerate(batches):
        expected = loader_of(detector).batch(step, 8, step / 100)
        assert np.array_equal(images, expected[0])
        assert all(np.array_equal(targets[name], one) for name, one in expected[1].items())
    assert np.array_equal(loader_of(detector, slice(1, None, 2)).batch(3, 8)[0], batches[3][0][1::2])
    assert not readers()


def test_mosaics_of_data_beyond_the_cache_decode_each_image_once(detector, monkeypatch):
    monkeypatch.setattr(data_loader, "CACHE_BYTES", 0)
    loader, decoded = loader_of(detector), []
    stored = type(loader.modality).stored
    monkeypatch.setattr(type(loader.modality), "stored", lambda *given: decoded.append(1) or stored(*given))
    loader.batch(0, 8)
    assert len(decoded) == 8


def test_processes_and_late_reading_of_losses_change_no_weight(classifier, colours, monkeypatch):
    from convpipe.components.training.loop import Loop

    start = Loop.__init__
    monkeypatch.setattr(Loop, "__init__", lambda self, *given: start(self, *given[:-1], "gpu"))
    again = convpipe.run(colours, QUICK | {"cluster.loaders": 2}, until="train")
    assert all(map(np.array_equal, weights_of(classifier), weights_of(again)))


def test_a_damaged_pack_and_a_dead_process_are_named(colours):
    loader = loader_of(convpipe.run(colours, QUICK, until="build"))
    for pack in Path().rglob("*.tfrecord"):
        pack.write_bytes(bytes(pack.stat().st_size))
    with loader.in_processes(1, 4):
        with pytest.raises(Damaged, match=r"tfrecord: it is damaged or missing. `convpipe run` will store[^:]*$"):
            loader.batch(0, 4)
        readers()[0].kill()
        with pytest.raises(ConvpipeError, match="loaders lower"):
            loader.batch(0, 4)


@pytest.mark.slow
@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGKILL])
def test_an_unguarded_script_runs_once_and_leaves_no_process(colours, stop):
    settings = QUICK | {"cluster.loaders": 2, "train.steps": 2000}
    Path("script.py").write_text(f"import convpipe\nprint('once')\nconvpipe.run({str(colours)!r}, {settings})")
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-u", "script.py"], start_new_session=True, **pipes) as process:
        next(line for line in process.stderr if "step 200 of" in line)
        own = readers(process.pid)
        (os.killpg if stop == signal.SIGTERM else os.kill)(process.pid, stop)
        out, err = process.communicate(timeout=60)
    assert len(own) == 2 and out == "once\n" and ("and saved at step" in err) == (stop == signal.SIGTERM)
    time.sleep(1)
    assert not [one for one in own if one.is_running() and one.status() != psutil.STATUS_ZOMBIE]
