"""What can be known of a run on a GPU without one."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest
from made_up import COMMAND, as_options

from convpipe.pipeline.config import load_config

TESTS = Path(__file__).resolve().parent
CONFIGS = sorted((TESTS.parent / "configs").glob("*.yaml"))
NVIDIA_SMI = """#!/bin/sh
case $1 in --list-gpus) printf 'GPU 0: A\\nGPU 1: A\\n' ;; *) echo 'NVIDIA A100, 40960 MiB, {driver}' ;; esac
"""
AMPERE, VOLTA = 8, 7


@pytest.fixture
def driver(monkeypatch):
    """Call it to have an nvidia-smi that lists two GPUs."""

    def install(version="570.1"):
        Path("bin").mkdir()
        Path("bin/nvidia-smi").write_text(NVIDIA_SMI.format(driver=version))
        Path("bin/nvidia-smi").chmod(0o755)
        monkeypatch.setenv("PATH", f"{Path('bin').resolve()}:{os.environ['PATH']}")
        monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)

    return install


def emulated(target, generation, settings, **variables):
    variables |= {"PYTHONPATH": str(TESTS / "emulated_gpu"), "EMULATED_REPORT": str(Path("missing.txt").resolve())}
    command = [*COMMAND, "run", target, "--json", *as_options({"push.min": {}, "train.minutes": "null"} | settings)]
    environment = os.environ | variables | {"EMULATED_CAPABILITY": str(generation)}
    return subprocess.run(command, env=environment, capture_output=True, text=True)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("path", "generation"),
    [(path, VOLTA if path.stem in ("digits", "lenet5", "layers") else AMPERE) for path in CONFIGS],
    ids=[path.stem for path in CONFIGS],
)
def test_every_config_runs_with_the_defaults_of_a_gpu(path, generation, driver, imagenet):
    driver()
    config = load_config(path)
    if config.model.weights == "imagenet":
        imagenet(config.model.backbone or config.model.name)
    batch_size = 8 if config.task == "face" else 4  # triplets need that many
    run = emulated(path, generation, {"train.steps": 3, "train.batch_size": batch_size, "train.epochs": "null"})
    assert run.returncode == 0, run.stderr
    result = json.loads(run.stdout)
    recipe = json.loads((Path(result["stages"][4]["path"]) / "history.json").read_text())["recipe"]
    assert recipe["precision"] == ("mixed_bfloat16" if generation == AMPERE else "mixed_float16")
    assert recipe["xla"] != config.train.sync_batch_norm
    assert (Path(result["pushed"]) / "saved_model.pb").is_file()
    assert Path("missing.txt").read_text() == ""


@pytest.mark.slow
def test_the_emulation_shows_what_tf32_would_do_to_the_export(driver):
    driver()
    settings = {"model.name": "resnet8", "train.steps": 60, "train.precision": "float32", "train.xla": False}
    with_tf32, without = (
        float(re.search(r"agrees with the trained model to (\S+)", run.stderr)[1])
        for run in (
            emulated("sample:digits", AMPERE, settings, EMULATED_TF32="1", CONVPIPE_WORKSPACE="other"),
            emulated("sample:digits", AMPERE, settings),
        )
    )
    assert without < 1e-5 and with_tf32 > 5e-5


@pytest.mark.slow
def test_the_doctor_trains_on_each_device_and_names_the_remedy(cli, driver):
    driver()
    status, out, _ = cli("doctor", "--json")
    checks = {one["name"]: one for one in json.loads(out)["checks"]}
    assert checks["GPU"]["found"].startswith("NVIDIA A100, 40960 MiB; driver 570.1")
    assert [name for name, one in checks.items() if one["remedy"]] == ["train on GPU"]
    assert status == 1 and "pip install '.[gpu]'" in checks["train on GPU"]["remedy"]


def test_the_doctor_names_an_old_driver_and_a_wrong_folder_of_weights(cli, driver, monkeypatch):
    from convpipe.pipeline import doctor

    driver("470.82")
    monkeypatch.setenv("CONVPIPE_WEIGHTS", "nowhere")
    monkeypatch.setattr(doctor, "_trial", lambda device: doctor.Check(device, "left out"))
    status, out, _ = cli("doctor")
    assert status == 1 and out.count("FAIL") == 2 and "driver 525 or later" in out and "nowhere is no folder" in out
