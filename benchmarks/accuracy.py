"""Test figures and time from command to pushed model, each run in a fresh workspace.

python benchmarks/accuracy.py DATA [--vary data.split_seed] [--seeds 3] [--set KEY=VALUE]...
"""

import argparse
import statistics
from tempfile import TemporaryDirectory

from measure import convpipe

from convpipe.components.tasks import task_named

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("data")
parser.add_argument("--vary", default="data.split_seed", help="use `seed` where the data brings its own splits")
parser.add_argument("--seeds", type=int, default=3)
options, passed_on = parser.parse_known_args()

rows = []
for seed in range(options.seeds):
    with TemporaryDirectory() as workspace:
        command = ["run", options.data, "--workspace", workspace, "--set", f"{options.vary}={seed}", *passed_on]
        first, again = convpipe(*command), convpipe(*command)
    figures = {
        name: first.result["metrics"][name] for name in task_named(first.result["task"]).evaluator.metrics.headline
    }
    rows.append(figures | {"seconds": first.seconds, "seconds when cached": again.seconds})
    stages = {stage["name"]: stage["seconds"] for stage in first.result["stages"]}
    print(f"seed {seed}:", ", ".join(f"{name} {value:.3f}" for name, value in rows[-1].items()), stages, flush=True)
print("mean:", ", ".join(f"{name} {statistics.mean(row[name] for row in rows):.3f}" for name in rows[0]))
