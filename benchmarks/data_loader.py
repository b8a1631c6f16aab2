"""The input pipeline alone: augmented images a second, on one thread and on all.

python benchmarks/data_loader.py DATA [KEY=VALUE]...
"""

import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

import convpipe
from convpipe.components import transforms
from convpipe.components.data.examples import Index
from convpipe.components.files import read_json
from convpipe.components.runtime.devices import cores
from convpipe.components.tasks import task_named
from convpipe.components.tasks.base.spec import ModelSpec
from convpipe.pipeline.config import parse_overrides
from convpipe.pipeline.workspace import Workspace

BATCH, STEPS = 32, 60

with TemporaryDirectory() as folder, Workspace.open(folder) as workspace:
    result = convpipe.run(sys.argv[1], parse_overrides(sys.argv[2:]), folder, until="build")
    from convpipe.components.training import data_loader

    paths = {stage["name"]: Path(stage["path"]) for stage in result.stages}
    spec, examples = read_json(paths["build"] / "plan.json", ModelSpec), Index.load(paths["validate"]).split("train")
    task, recipe = task_named(spec.task), read_json(paths["augment"] / "recipe.json", transforms.Augmentations)
    for title, data_loader.CACHE_BYTES in (("decoded each time", 0), ("cached", 2**32)):
        batches = data_loader.DataLoader(task, task.objective(spec), workspace.packs, examples, recipe, 0)
        for threads in (cores(), 1, cores()):  # the first round fills the cache
            start = time.monotonic()
            with ThreadPoolExecutor(threads) as pool:
                sum(1 for _ in pool.map(batches.batch, range(STEPS), [BATCH] * STEPS))
            rate = BATCH * STEPS / (time.monotonic() - start)
            print(f"{spec.input_size}, {title}, {threads} threads: {rate:.0f} images a second")
