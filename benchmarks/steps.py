"""Images a second in training, on ready tensors and with the default augmentation; and where a step's time goes.

python benchmarks/steps.py DATA [KEY=VALUE]...
"""

import json
import statistics
import sys
import time
from collections import Counter
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory

import convpipe
from components import transforms
from components.data.examples import Index
from components.files import read_json
from components.models import architecture_named
from components.prefetching import prefetch
from components.runtime import start_tensorflow
from components.serving.manifest import KERAS_FILE
from components.stages.job import PLAN, RECIPE
from components.tasks import task_named
from components.tasks.task import Plan
from pipeline.config import load_config, parse_overrides
from pipeline.workspace import Workspace

start_tensorflow()

import keras
import tensorflow as tf
from tensorflow.tsl.profiler.protobuf.xplane_pb2 import XSpace

from components.training import hardware
from components.training.feed import Feed
from components.training.phases import plan_phases
from components.training.recipe import resolve
from components.training.stepper import Stepper

ROUNDS, ROUND_SECONDS = 3, 2.5


def steps_a_second(stepper, batches):
    stepper(next(batches), 1e-4)
    start, steps = time.monotonic(), 0
    while time.monotonic() - start < ROUND_SECONDS:
        stepper(next(batches), 1e-4)
        steps += 1
    return steps / (time.monotonic() - start)


def shares_by_operation(stepper, batches, folder):
    with tf.profiler.experimental.Profile(folder):
        for batch in islice(batches, 3):
            stepper(batch, 1e-4)
    times = Counter()
    for plane in XSpace.FromString(next(Path(folder).rglob("*.xplane.pb")).read_bytes()).planes:
        for event in (event for line in plane.lines for event in line.events):
            described = plane.event_metadata[event.metadata_id]
            if described.name.endswith(f":{described.display_name}"):  # "node:kind" is an operation
                times[described.display_name] += event.duration_ps
    return {kind: round(own / times.total(), 3) for kind, own in times.most_common(12)}


with TemporaryDirectory() as folder, Workspace.open(folder) as workspace:
    data, overrides = sys.argv[1], parse_overrides(sys.argv[2:])
    paths = {stage["name"]: Path(stage["path"]) for stage in convpipe.run(data, overrides, folder, "build").stages}
    plan, examples = read_json(paths["build"] / PLAN, Plan), Index.load(paths["validate"]).split("train")
    task, settings = task_named(plan.task), load_config(data, overrides).train
    method, model = task.method(plan), keras.saving.load_model(paths["build"] / KERAS_FILE)
    defaults, precision = method.defaults(examples, "cpu"), hardware.fastest_precision("cpu", plan.backbone)
    recipe = resolve(settings, defaults, len(examples), precision, architecture_named(plan.backbone).rate, "cpu")
    augment = read_json(paths["augment"] / RECIPE, transforms.Recipe)
    feed, size = Feed(task, method, workspace.packs, examples, augment, 0), recipe.batch_size
    list(feed.canvases(examples))  # decoded, as after the first epoch
    ready = cycle([feed.batch(step, size) for step in range(4)])

    tf.config.experimental.enable_op_determinism()
    with hardware.precision(model, recipe.precision):
        phase = plan_phases(model, plan, settings, defaults, "cpu")[-1]
        stepper = Stepper(model, method.network(model), method, phase, recipe, hardware.team_for("cpu"))
        stepper(next(ready), 1e-4)
        rounds = [  # in turns, so that a busy moment of the machine hits both
            [
                steps_a_second(stepper, batches)
                for batches in (ready, prefetch(lambda n: feed.batch(n, size), range(10**6)))
            ]
            for _ in range(ROUNDS)
        ]
        on_ready, augmented = (size * statistics.median(rates) for rates in zip(*rounds, strict=True))
        operations = shares_by_operation(stepper, ready, f"{folder}/profile")
print(json.dumps({"ready": on_ready, "augmented": augmented, "precision": recipe.precision, "operations": operations}))
