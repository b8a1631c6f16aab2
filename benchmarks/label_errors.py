"""How many planted label errors are among the first suspects. It spoils 5% of the labels of a copy of the data.

python benchmarks/label_errors.py DATA [--seed N]    (class folders, or YOLO text with train/labels)
"""

import argparse
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from measure import convpipe
from PIL import Image

from convpipe.ops import box_iou, convert_boxes

SHARE = 0.05


def flip_classes(data, generator):
    files, classes, flipped = sorted(data.glob("*/*")), sorted(path for path in data.iterdir() if path.is_dir()), []
    for path in generator.choice(files, round(SHARE * len(files)), replace=False):
        other = generator.choice([folder for folder in classes if folder != path.parent])
        flipped.append(str(path.rename(other / f"flipped{len(flipped)}{path.suffix}")))
    return flipped, lambda planted, finding: finding["path"] == planted


def spoil_boxes(data, generator):
    """Half are deleted, and half get another class."""
    rows = {path: np.loadtxt(path, ndmin=2).reshape(-1, 5) for path in sorted(data.glob("train/labels/*.txt"))}
    classes, spoilt = 1 + int(max(own[:, 0].max(initial=0) for own in rows.values())), []
    for path, own in rows.items():
        chosen, deleted = generator.random(len(own)) < SHARE, generator.random(len(own)) < 0.5
        image = next(data.glob(f"train/images/{path.stem}.*"))
        boxes = convert_boxes(own[chosen, 1:], "cxcywh", "xyxy") * (Image.open(image).size * 2)
        spoilt += [(str(image), box) for box in boxes]
        own[chosen, 0] = (own[chosen, 0] + generator.integers(1, classes, chosen.sum())) % classes
        np.savetxt(path, own[~(chosen & deleted)], "%g")

    def names(planted, finding):
        place = finding["message"].partition("[")[2].partition("]")[0].split(",")
        return finding["path"] == planted[0] and box_iou([planted[1]], [list(map(float, place))]).max() >= 0.5

    return spoilt, names


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("data", type=Path)
parser.add_argument("--seed", type=int, default=0)
options = parser.parse_args()
with TemporaryDirectory() as scratch:
    data, workspace = Path(shutil.copytree(options.data, Path(scratch, "data"))), ("--workspace", Path(scratch, "w"))
    plant = spoil_boxes if (data / "train/labels").is_dir() else flip_classes
    planted, names = plant(data, np.random.default_rng(options.seed))
    convpipe("run", data, "--until", "evaluate", *workspace)
    search = convpipe("review", *workspace)
first = search.result["findings"][: 2 * len(planted)]
found = sum(any(names(one, finding) for finding in first) for one in planted)
print(f"{found} of {len(planted)} are among the first {len(first)} suspects; the search took {search.seconds:.0f} s")
