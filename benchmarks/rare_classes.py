"""Two Fashion-MNIST classes, trained at 50 to 50 and at 98 to 2, and tested on all 2,000 of their test images.

python benchmarks/rare_classes.py FASHION_MNIST_FOLDER COMMON_CLASS RARE_CLASS [SEEDS]
"""

import gzip
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from measure import convpipe
from PIL import Image

source, classes = Path(sys.argv[1]), (int(sys.argv[2]), int(sys.argv[3]))
seeds = int(sys.argv[4]) if sys.argv[4:] else 3


def write(root: Path, prefix: str, counts: tuple[int, int]) -> None:
    images = np.frombuffer(gzip.decompress((source / f"{prefix}-images-idx3-ubyte.gz").read_bytes())[16:], np.uint8)
    labels = np.frombuffer(gzip.decompress((source / f"{prefix}-labels-idx1-ubyte.gz").read_bytes())[8:], np.uint8)
    for label, count in zip(classes, counts, strict=True):
        (root / str(label)).mkdir(parents=True)
        for number, pixels in enumerate(images.reshape(-1, 28, 28)[labels == label][:count]):
            Image.fromarray(pixels).save(root / str(label) / f"{number}.png")


for counts in ((5880, 120), (3000, 3000)):
    with TemporaryDirectory() as scratch:
        data = Path(scratch) / "data"
        write(data / "train", "train", counts)
        write(data / "test", "t10k", (1000, 1000))
        command = ["run", data, "--until", "evaluate", "--workspace", Path(scratch) / "workspace"]
        runs = [convpipe(*command, "--set", f"data.split_seed={seed}").result for seed in range(seeds)]
    figures = [run["metrics"]["balanced_accuracy"] for run in runs]
    print(counts, "balanced accuracy", np.round(figures, 3), f"mean {np.mean(figures):.3f}", flush=True)
