"""The input pipeline alone: augmented images a second, on one thread and on all.

python benchmarks/feed.py DATA [KEY=VALUE]...
"""

import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

import convpipe
from components import transforms
from components.data.examples import Index
from components.files import read_json
from components.runtime import cores
from components.tasks import task_named
from components.tasks.task import Plan
from pipeline.config import parse_overrides
from pipeline.workspace import Workspace

BATCH, STEPS = 32, 60

with TemporaryDirectory() as folder, Workspace.open(folder) as workspace:
    result = convpipe.run(sys.argv[1], parse_overrides(sys.argv[2:]), folder, until="build")
    from components.training import feed

    paths = {stage["name"]: Path(stage["path"]) for stage in result.stages}
    plan, examples = read_json(paths["build"] / "plan.json", Plan), Index.load(paths["validate"]).split("train")
    task, recipe = task_named(plan.task), read_json(paths["augment"] / "recipe.json", transforms.Recipe)
    for title, feed.CACHE_BYTES in (("decoded each time", 0), ("cached", 2**32)):
        batches = feed.Feed(task, task.method(plan), workspace.packs, examples, recipe, 0)
        for threads in (cores(), 1, cores()):  # the first round fills the cache
            start = time.monotonic()
            with ThreadPoolExecutor(threads) as pool:
                sum(1 for _ in pool.map(batches.batch, range(STEPS), [BATCH] * STEPS))
            rate = BATCH * STEPS / (time.monotonic() - start)
            print(f"{plan.input_size}, {title}, {threads} threads: {rate:.0f} images a second")
