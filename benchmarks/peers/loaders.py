"""Images a second from the peers' data loaders, on the cores that this process may use.

python loaders.py (classify|crop|detect) DATA SIDE WORKERS
"""

import sys
import time
from pathlib import Path

import torch
from torch.utils.data import DataLoader, RandomSampler
from torchvision import datasets
from torchvision.transforms import v2

BATCH, SECONDS = 32, 4
kind, data, side, workers = sys.argv[1], Path(sys.argv[2]), int(sys.argv[3]), int(sys.argv[4])
torch.set_num_threads(1)

if kind == "detect":
    from ultralytics.cfg import get_cfg
    from ultralytics.data import build_yolo_dataset
    from ultralytics.data.utils import check_det_dataset

    described = check_det_dataset(str(data / "data.yaml"))
    dataset = build_yolo_dataset(get_cfg(overrides={"imgsz": side}), described["train"], BATCH, described)
else:
    like_ours = [
        v2.Resize((side, side)),
        v2.RandomAffine(10, (0.06, 0.06), (1 / 1.15, 1.15), interpolation=v2.InterpolationMode.BILINEAR),
        v2.ColorJitter(0.1, 0.1, 0.1),
    ]
    steps = like_ours if kind == "classify" else [v2.RandomResizedCrop(side), v2.RandomHorizontalFlip()]
    dataset = datasets.ImageFolder(data, v2.Compose([*steps, v2.PILToTensor()]))  # bytes, as ours are

sampler, collate = RandomSampler(dataset, True, 10**6), getattr(dataset, "collate_fn", None)
batches = iter(DataLoader(dataset, BATCH, sampler=sampler, num_workers=workers, collate_fn=collate))
for _ in range(8):
    next(batches)
start, count = time.monotonic(), 0
while time.monotonic() - start < SECONDS:
    next(batches)
    count += BATCH
print(count / (time.monotonic() - start))
