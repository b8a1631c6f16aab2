"""Training images a second on 1, 2, 4, ... of this machine's GPUs, or of as many CPU workers where it has none.

python benchmarks/scaling.py DATA [--batch 64] [--steps 100] [--set KEY=VALUE]...
"""

import argparse
import os
from tempfile import TemporaryDirectory

from measure import convpipe

from convpipe.components.runtime.devices import cores, gpu_ids

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("data")
parser.add_argument("--batch", type=int, default=64, help="of each GPU or worker")
parser.add_argument("--steps", type=int, default=100)
options, passed_on = parser.parse_known_args()


def seconds(count, steps):
    settings = {"train.batch_size": options.batch * count, "train.steps": steps}
    settings |= {} if gpus else {"cluster.workers": count}
    with TemporaryDirectory() as workspace:
        command = ["run", options.data, "--workspace", workspace, "--until", "train", *passed_on]
        result = convpipe(*command, *(f"--set={key}={value}" for key, value in settings.items())).result
    return result["stages"][-1]["seconds"]


gpus, rates = gpu_ids(), {}
for count in (2**power for power in range((len(gpus) or cores()).bit_length())):
    os.environ["CUDA_VISIBLE_DEVICES"] = ",".join(gpus[:count])
    # The difference of two runs leaves start-up and tracing out.
    longer = seconds(count, 3 * options.steps) - seconds(count, options.steps)
    rates[count] = 2 * options.steps * options.batch * count / longer
    kind = "GPUs" if gpus else "CPU workers"
    print(f"{count} {kind}: {rates[count]:.0f} images a second, {rates[count] / rates[1]:.2f} times one", flush=True)
