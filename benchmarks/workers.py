"""One process against two workers, of which one is killed on the way.

python benchmarks/workers.py DATA [--set KEY=VALUE]...
"""

import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from measure import convpipe


def report(title, measured):
    print(f"{title}: accuracy {measured.result['metrics']['accuracy']:.3f}", flush=True)


with TemporaryDirectory() as workspace:
    report("one process", convpipe("run", *sys.argv[1:], "--workspace", workspace, "--until", "evaluate"))

with TemporaryDirectory() as workspace:
    command = ["run", *sys.argv[1:], "--workspace", workspace, "--until", "evaluate", "--set", "cluster.workers=2"]
    with subprocess.Popen([sys.executable, "-m", "convpipe", *command], stderr=subprocess.PIPE, text=True) as job:
        print(next(line for line in job.stderr if re.search(r"step [1-9][\d,]* of", line)).strip())
        time.sleep(5)
        os.kill(int(Path(f"/proc/{job.pid}/task/{job.pid}/children").read_text().split()[-1]), signal.SIGKILL)
        start = time.monotonic()
        print(f"{job.stderr.read().strip()} The job ended {time.monotonic() - start:.1f} s after the kill.")
    report("two workers, restarted", convpipe(*command))
