"""Time and memory of each stage up to the first 100 steps, on very many tiny images. Each is a process of its own.

python benchmarks/many_images.py COUNT
"""

import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from measure import convpipe
from PIL import Image

CLASSES = 100


def write(root: Path, number: int) -> None:
    blotches = np.random.default_rng(number).integers(256, size=(5, 5, 3), dtype=np.uint8)
    image = Image.fromarray(blotches).resize((32, 32), Image.Resampling.BICUBIC)
    image.save(root / f"class{number % CLASSES}" / f"{number}.jpg")


if __name__ == "__main__":
    with TemporaryDirectory() as scratch, ProcessPoolExecutor() as pool:
        data, place = Path(scratch) / "data", ("--run", "many", "--workspace", Path(scratch) / "workspace")
        for number in range(CLASSES):
            (data / f"class{number}").mkdir(parents=True)
        list(pool.map(partial(write, data), range(int(sys.argv[1])), chunksize=1000))
        config = ("--config", data, "--set", "model.name=resnet8", "--set", "train.steps=100")
        for stage in ("freeze", "ingest", "validate", "augment", "build", "train"):
            run = convpipe("stage", stage, *place, *(config if stage == "freeze" else ()))
            print(f"{stage}: {run.seconds:.0f} s, peak {run.peak_gib:.2f} GiB", flush=True)
