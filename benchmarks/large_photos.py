"""The time of training on 24-megapixel photos, against the same photos at 640x427.

python benchmarks/large_photos.py
"""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from measure import convpipe
from PIL import Image

for size in ((640, 427), (6000, 4000)):
    with TemporaryDirectory() as scratch:
        for number in range(60):
            folder = Path(scratch) / "data" / f"class{number % 2}"
            folder.mkdir(parents=True, exist_ok=True)
            blotches = np.random.default_rng(number).integers(256, size=(80, 120, 3), dtype=np.uint8)
            Image.fromarray(blotches).resize(size, Image.Resampling.BILINEAR).save(folder / f"{number}.jpg", quality=92)
        run = convpipe("run", folder.parent, "--until", "train", "--workspace", Path(scratch) / "workspace")
    print(size, {stage["name"]: stage["seconds"] for stage in run.result["stages"]}, f"peak {run.peak_gib:.2f} GiB")
