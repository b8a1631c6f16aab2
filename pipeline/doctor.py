"""Checking that this machine can train and export, and naming the remedy where it cannot."""

import json
import os
import platform
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.util import find_spec
from tempfile import TemporaryDirectory

from convpipe.components.errors import InputError
from convpipe.components.inference.engines import ENGINES
from convpipe.components.models import architecture_named
from convpipe.components.models.weight_files import VARIABLE, fetch
from convpipe.components.runtime.devices import cores, cpu_has, gpu_ids
from convpipe.components.version import __version__
from convpipe.pipeline.dependencies import library_version

DEFAULT_BACKBONES = ("mobilenetv3", "dinov2_small")
TRIAL = {"model.name": "resnet8", "train.steps": 100, "train.batch_size": 32}
LEAST_ACCURACY, MOST_SECONDS = 0.7, 600
LEAST_DRIVER = 525  # of CUDA 12
GPU_EXTRA = "In convpipe's folder: pip install '.[gpu]'"
# For what a failed trial printed, the first that fits.
REMEDIES = {
    "finds none that it can use": f"TensorFlow cannot load its CUDA libraries. {GPU_EXTRA}, and take any other CUDA "
    "out of LD_LIBRARY_PATH.",
    "out of memory": "Another program holds the GPU's memory; nvidia-smi names it.",
    "libdevice": f"XLA lacks the CUDA compiler's files. {GPU_EXTRA}, or set train.xla=false.",
    "ptxas": f"XLA lacks the CUDA compiler. {GPU_EXTRA}, or set train.xla=false.",
    "dnn": f"cuDNN does not suit this TensorFlow or this GPU. {GPU_EXTRA}, in a fresh environment.",
}


@dataclass(frozen=True)
class Check:
    name: str
    found: str
    remedy: str | None = None  # only if it failed


def checks() -> Iterator[Check]:
    libraries = ", ".join(f"{name} {library_version(name)}" for name in ("tensorflow", "keras", "numpy"))
    yield Check("versions", f"convpipe {__version__}, Python {platform.python_version()}, {libraries}")
    features = [name for name in ("avx2", "avx512f", "avx512_bf16") if cpu_has(name)]
    yield Check("CPU", ", ".join([f"{cores()} cores", platform.machine(), *features]))
    yield _gpus()
    engines = [f"{name} {library_version(one.package)}" for name, one in ENGINES.items() if one.is_installed]
    yield Check("engines", ", ".join(engines))
    yield _weights()
    yield _trial("cpu")
    if gpu_ids():
        yield _trial("gpu")


def _gpus() -> Check:
    if not shutil.which("nvidia-smi"):
        return Check("GPU", "none: there is no nvidia-smi")
    query = ["nvidia-smi", "--query-gpu=name,memory.total,driver_version", "--format=csv,noheader"]
    answer = subprocess.run(query, capture_output=True, text=True, check=False)
    if answer.returncode or not answer.stdout.strip():
        said = (answer.stdout + answer.stderr).strip().partition("\n")[0]
        return Check("GPU", f"nvidia-smi fails: {said}", "Install NVIDIA's driver again, and restart the machine.")
    gpus = [line.rsplit(", ", 2) for line in answer.stdout.strip().splitlines()]
    found = "; ".join([*(f"{name}, {memory}" for name, memory, _ in gpus), f"driver {gpus[0][2]}"])
    if int(gpus[0][2].partition(".")[0]) < LEAST_DRIVER:
        return Check("GPU", found, f"CUDA 12 needs driver {LEAST_DRIVER} or later. Update it.")
    if not gpu_ids():
        return Check("GPU", found, "CUDA_VISIBLE_DEVICES hides every GPU. Unset it.")
    return Check("GPU", found + ("" if find_spec("nvidia") else "; without the `gpu` extra"))


def _weights() -> Check:
    """Nothing is downloaded."""
    found = []
    for name in DEFAULT_BACKBONES:
        source = architecture_named(name).pretrained
        try:
            found.append(f"{name} is here" if source and fetch(source.file, offline=True) else name)
        except InputError as error:
            if error.__cause__ is None:  # not a missing download, but a wrong folder or file
                return Check("weights", f"{VARIABLE} is {os.environ.get(VARIABLE)}", str(error))
            found.append(f"{name} is downloaded when first used")
    return Check("weights", ", ".join(found))


def _trial(device: str) -> Check:
    """In a process of its own, since a broken driver may crash or hang it."""
    name, start = f"train on {device.upper()}", time.monotonic()
    settings = [f"--set={key}={value}" for key, value in (TRIAL | {"train.device": device}).items()]
    with TemporaryDirectory() as folder:
        command = [sys.executable, "-P", "-m", "convpipe", "run", "sample:digits", f"--workspace={folder}", "--json"]
        try:
            run = subprocess.run([*command, *settings], capture_output=True, text=True, timeout=MOST_SECONDS)
        except subprocess.TimeoutExpired:
            return Check(name, f"no end after {MOST_SECONDS} s", "With several GPUs, try NCCL_P2P_DISABLE=1.")
    by_hand = f"For the whole error: convpipe run sample:digits --set train.device={device}"
    if run.returncode:
        remedy = next((text for sign, text in REMEDIES.items() if sign in run.stderr.lower()), by_hand)
        return Check(name, (run.stderr.strip().splitlines() or [f"exit status {run.returncode}"])[-1], remedy)
    accuracy = json.loads(run.stdout)["metrics"]["accuracy"]
    found = f"trained, exported and checked in {time.monotonic() - start:.0f} s; accuracy {accuracy:.2f}"
    wrong = "It learns too little, so the device computes wrongly. Set train.precision=float32 and train.xla=false."
    return Check(name, found, wrong if accuracy < LEAST_ACCURACY else None)
