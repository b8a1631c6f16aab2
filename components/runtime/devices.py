"""The processors of this machine, found without TensorFlow."""

import os
import re
import shutil
import subprocess
from functools import cache
from pathlib import Path


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def gpu_ids() -> list[str]:
    """The GPUs that this process may use. It asks the driver, since TensorFlow takes seconds to import."""
    if not shutil.which("nvidia-smi"):
        return []
    listed = subprocess.run(["nvidia-smi", "--list-gpus"], capture_output=True, text=True, check=False)
    ids = re.findall(r"^GPU (\d+)", listed.stdout, re.MULTILINE) if listed.returncode == 0 else []
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    return ids if visible is None or not ids else [one for one in visible.split(",") if one not in ("", "-1")]


@cache
def cpu_has(feature: str) -> bool:
    """Whether /proc/cpuinfo lists the feature. Always False outside Linux."""
    listing = Path("/proc/cpuinfo")
    return listing.exists() and feature in listing.read_text().split()
