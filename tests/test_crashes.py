"""Whenever a run is cut off, the same command then succeeds with the same result."""

import errno
import os
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
from made_up import COMMAND, QUICK, as_options, index_of, weights_of

import convpipe


@pytest.mark.slow
def test_a_full_disk_at_any_write_of_the_data_stages(cli, colours, monkeypatch):
    clean = [(e.name, e.split) for e in index_of(convpipe.run(colours, workspace="clean", until="validate")).examples]
    sync, failed = os.fsync, 0
    for failing in range(1, 100):
        writes = []

        def full(descriptor, writes=writes, failing=failing):
            writes.append(descriptor)
            if len(writes) >= failing:
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
            sync(descriptor)

        with monkeypatch.context() as patch:
            patch.setattr(os, "fsync", full)
            status, _, err = cli("run", colours, "--until", "validate", "--workspace", failing)
        if status == 0:
            break
        failed += 1
        assert status == 1 and "The disk is full" in err
        again = convpipe.run(colours, workspace=str(failing), until="validate")
        assert [(e.name, e.split) for e in index_of(again).examples] == clean
    assert failed > 15 and status == 0


@pytest.mark.slow
def test_kill_9_in_every_stage(classifier, colours):
    command = [*COMMAND, "run", colours, *as_options(QUICK)]
    # Each kill comes as soon as the stage has begun to write that file.
    moments = [
        "ingest/*/scratch",
        "validate/*/*",
        "augment/*/*",
        "build/*/*",
        "train/*/checkpoints/*",
        "evaluate/*/*",
        "export/*/*/variables",
    ]
    for moment in [*(f"artifacts/{moment}" for moment in moments), "serving/*/.draft"]:
        with subprocess.Popen(command) as process:
            while process.poll() is None and not any(Path("convpipe-workspace").glob(moment)):
                time.sleep(0.001)
            process.kill()
        assert process.returncode in (0, -9)
    result = convpipe.run(colours, QUICK)
    assert result.metrics == classifier.metrics and Path(result.pushed).name == "1"
    assert all(map(np.array_equal, weights_of(result), weights_of(classifier)))
    assert convpipe.load(result.pushed).predict(colours / "red/0.jpg")[0]["label"] == "red"
