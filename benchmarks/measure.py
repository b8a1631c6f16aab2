"""Running the command as a user does, and measuring it from outside."""

import json
import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Measured:
    result: dict
    seconds: float
    cpu_seconds: float
    peak_gib: float


def convpipe(*arguments: object) -> Measured:
    start = time.monotonic()
    command = [sys.executable, "-m", "convpipe", *map(str, arguments), "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        output, _ = process.stdout.read(), process.stdout.close()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"failed: {' '.join(command)}")
    return Measured(
        json.loads(output), time.monotonic() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 2**20
    )


def output_of(*command: object) -> str:
    """Standard output. The command finds the time of its start in STARTED."""
    started = os.environ | {"STARTED": str(time.time())}
    return subprocess.run(list(map(str, command)), env=started, stdout=subprocess.PIPE, text=True, check=True).stdout


def size_of(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())
