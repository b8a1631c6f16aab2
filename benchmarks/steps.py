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
from convpipe.components import transforms
from convpipe.components.data.examples import Index
from convpipe.components.files import read_json
from convpipe.components.inference.manifest import KERAS_FILE
from convpipe.components.models import architecture_named
from convpipe.components.runtime.startup import start_tensorflow
from convpipe.components.stages.job import AUGMENTATIONS
from convpipe.components.stages.stored import MODEL_SPEC
from convpipe.components.tasks import task_named
from convpipe.components.tasks.base.spec import ModelSpec
from convpipe.pipeline.config import load_config, parse_overrides
from convpipe.pipeline.workspace import Workspace

start_tensorflow()

import keras
import tensorflow as tf
from tensorflow.tsl.profiler.protobuf.xplane_pb2 import XSpace

from convpipe.components.models.precision import precision
from convpipe.components.training import hardware
from convpipe.components.training.data_loader import DataLoader
from convpipe.components.training.phases import plan_phases
from convpipe.components.training.recipe import resolve
from convpipe.components.training.train_step import TrainStep

ROUNDS, ROUND_SECONDS = 3, 2.5


def steps_a_second(train_step, batches):
    train_step(next(batches), 1e-4)
    start, steps = time.monotonic(), 0
    while time.monotonic() - start < ROUND_SECONDS:
        train_step(next(batches), 1e-4)
        steps += 1
    return steps / (time.monotonic() - start)


def shares_by_operation(train_step, batches, folder):
    with tf.profiler.experimental.Profile(folder):
        for batch in islice(batches, 3):
            train_step(batch, 1e-4)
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
    spec, examples = read_json(paths["build"] / MODEL_SPEC, ModelSpec), Index.load(paths["validate"]).split("train")
    task, settings = task_named(spec.task), load_config(data, overrides).train
    objective, model = task.objective(spec), keras.saving.load_model(paths["build"] / KERAS_FILE)
    defaults, fastest = objective.recipe(examples, "cpu"), hardware.fastest_precision("cpu", spec.backbone)
    recipe = resolve(settings, defaults, len(examples), fastest, architecture_named(spec.backbone).rate, "cpu")
    augment = read_json(paths["augment"] / AUGMENTATIONS, transforms.Augmentations)
    loader, size = DataLoader(task, objective, workspace.packs, examples, augment, 0), recipe.batch_size
    list(loader.canvases(examples))  # decoded, as after the first epoch
    ready = cycle([loader.batch(step, size) for step in range(4)])

    tf.config.experimental.enable_op_determinism()
    with precision(model, recipe.precision):
        phase = plan_phases(model, spec, settings, defaults, "cpu")[-1]
        train_step = TrainStep(
            model, objective.network.forward(model), objective, phase, recipe, hardware.distribution_for("cpu")
        )
        train_step(next(ready), 1e-4)
        rounds = [  # in turns, so that a busy moment of the machine hits both
            [steps_a_second(train_step, batches) for batches in (ready, loader.batches(range(10**6), size, 10**9))]
            for _ in range(ROUNDS)
        ]
        on_ready, augmented = (size * statistics.median(rates) for rates in zip(*rounds, strict=True))
        operations = shares_by_operation(train_step, ready, f"{folder}/profile")
print(json.dumps({"ready": on_ready, "augmented": augmented, "precision": recipe.precision, "operations": operations}))
