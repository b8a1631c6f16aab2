"""How ingest and validate grow with the data, and what new files cost. It needs about 6 GB of temporary disk.

python benchmarks/ingest.py [SMALL LARGE]
"""

import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from measure import convpipe, size_of
from PIL import Image, ImageChops

SIZE = (500, 375)  # that of a usual ImageNet or VOC photo
GRAIN = Image.fromarray(np.random.default_rng(0).integers(24, size=(*SIZE[::-1], 3), dtype=np.uint8))


def add_photos(root: Path, numbers: range) -> None:
    def write(number: int) -> None:
        blotches = np.random.default_rng(number).integers(230, size=(9, 12, 3), dtype=np.uint8)
        path = root / f"class{number % 10}" / f"{number}.jpg"
        path.parent.mkdir(parents=True, exist_ok=True)
        ImageChops.add(Image.fromarray(blotches).resize(SIZE, Image.Resampling.BILINEAR), GRAIN).save(path)

    with ThreadPoolExecutor() as pool:
        list(pool.map(write, numbers))


def report(title: str, data: Path, workspace: Path) -> None:
    before = size_of(workspace)
    run = convpipe("run", data, "--until", "validate", "--workspace", workspace)
    stages = ", ".join(f"{stage['name']} {stage['seconds']:.1f} s" for stage in run.result["stages"])
    print(
        f"{title}: {run.seconds:.1f} s ({stages}), {run.cpu_seconds / run.seconds:.2f} cores busy, "
        f"peak {run.peak_gib:.2f} GiB, disk +{(size_of(workspace) - before) / 2**20:,.0f} MiB",
        flush=True,
    )


small, large = map(int, sys.argv[1:] or (10_000, 100_000))
with TemporaryDirectory() as scratch:
    data = Path(scratch) / "data"
    add_photos(data, range(small))
    report(f"{small:,} images", data, Path(scratch) / "small")
    add_photos(data, range(small, large))
    report(f"{large:,} images", data, Path(scratch) / "large")
    add_photos(data, range(large, large + 100))
    report("100 more", data, Path(scratch) / "large")
