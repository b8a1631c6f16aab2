"""The data loader alone, beside torchvision's and Ultralytics': augmented images a second, from JPEGs of 640x480.

python benchmarks/data_loader.py BOXES PEERS_PYTHON

BOXES is any detection data. Its photos also serve the classifiers. Each figure is the median of three rounds.
"""

import os
import statistics
import sys
import time
from collections import defaultdict
from functools import partial
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

from measure import output_of
from PIL import Image

import convpipe
from convpipe.components import transforms
from convpipe.components.data.examples import Index
from convpipe.components.files import read_json
from convpipe.components.runtime.startup import start_tensorflow
from convpipe.components.tasks import task_named
from convpipe.components.tasks.base.spec import ModelSpec
from convpipe.pipeline.workspace import Workspace

start_tensorflow()
from convpipe.components.training import data_loader  # noqa: E402

BATCH, SECONDS, ROUNDS = 32, 4, 3
CORES = sorted(os.sched_getaffinity(0))


def write_data(boxes: str, folder: Path) -> None:
    output_of(sys.executable, "-m", "convpipe", "convert", boxes, "--to", "yolo", "-o", folder / "boxes")
    for number, path in enumerate(sorted((folder / "boxes" / "images").rglob("*.*"))):
        image = Image.open(path).convert("RGB").resize((640, 480), Image.Resampling.LANCZOS)
        (own := folder / "classes" / "ab"[number % 2]).mkdir(parents=True, exist_ok=True)
        image.save(path, "JPEG", quality=90)
        image.save(own / f"{number}.jpg", quality=90)


def loader_for(data: Path, settings: dict, workspace: Path, cache_bytes: int) -> data_loader.DataLoader:
    paths = {one["name"]: Path(one["path"]) for one in convpipe.run(data, settings, workspace, "build").stages}
    spec, examples = read_json(paths["build"] / "plan.json", ModelSpec), Index.load(paths["validate"]).split("train")
    task, recipe = task_named(spec.task), read_json(paths["augment"] / "recipe.json", transforms.Augmentations)
    data_loader.CACHE_BYTES = cache_bytes
    return data_loader.DataLoader(task, task.objective(spec), Workspace.open(workspace).packs, examples, recipe, 0)


def ours(loader: data_loader.DataLoader, cores: int) -> float:
    with loader.in_processes(cores, BATCH):
        batches = loader.batches(range(10**9), BATCH, 10**12)
        list(islice(batches, 40))
        start, count = time.monotonic(), 0
        while time.monotonic() - start < SECONDS:
            count += len(next(batches)[0])
        rate = count / (time.monotonic() - start)
        batches.close()
    return rate


def theirs(kind: str, data: Path, side: int, cores: int) -> float:
    script = Path(__file__).parent / "peers" / "loaders.py"
    workers = cores if cores > 1 else 0  # on one core they are quicker without a second process
    return float(output_of(sys.argv[2], script, kind, data, side, workers).split()[-1])


with TemporaryDirectory() as scratch:
    folder = Path(scratch)
    os.environ["CONVPIPE_WORKSPACE"] = str(workspace := folder / "workspace")
    write_data(sys.argv[1], folder)
    classes, boxes = folder / "classes", folder / "boxes"
    classifier, detector = {"model.name": "mobilenetv3", "model.input_size": 224}, {"model.input_size": 384}
    rows = {
        "classifier": partial(ours, loader_for(classes, classifier, workspace, 0)),
        "classifier, cached": partial(ours, loader_for(classes, classifier, workspace, 2**30)),
        "torchvision, the same augmentation": partial(theirs, "classify", classes, 224),
        "torchvision, a crop and a flip": partial(theirs, "crop", classes, 224),
        "detector": partial(ours, loader_for(boxes, detector, workspace, 0)),
        "detector, cached": partial(ours, loader_for(boxes, detector, workspace, 2**30)),
        "Ultralytics": partial(theirs, "detect", boxes, 384),
    }
    counts, rates = [count for count in (1, 2, 4, 8, 16) if count <= len(CORES)], defaultdict(list)
    for _ in range(ROUNDS):  # in turns, so that a busy moment of the machine hits all
        for title, measure in rows.items():
            for count in counts:
                os.sched_setaffinity(0, CORES[:count])  # new threads and processes inherit it
                rates[title, count].append(measure(count))
    for title in rows:
        print(f"{title}: " + ", ".join(f"{statistics.median(rates[title, n]):.0f} on {n}" for n in counts))
