"""`convpipe score` against pycocotools on 5,000 made-up images, from files to figures.

python benchmarks/score.py
"""

import json
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from measure import convpipe
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from made_up_boxes import random_case

truth, results = random_case(0, images=5000, most_detections=100)
with TemporaryDirectory() as scratch:
    files = f"{scratch}/truth.json", f"{scratch}/results.json"
    for name, content in zip(files, (truth | {"info": {}}, results), strict=True):
        Path(name).write_text(json.dumps(content))
    ours, start = convpipe("score", *files), time.monotonic()
    oracle = COCO(files[0])
    theirs = COCOeval(oracle, oracle.loadRes(files[1]), "bbox")
    theirs.evaluate()
    theirs.accumulate()
    theirs.summarize()
print(f"{len(truth['annotations']):,} true boxes, {len(results):,} detections")
print(f"convpipe {ours.seconds:.1f} s with its start-up, pycocotools {time.monotonic() - start:.1f} s without")
print(f"largest difference {np.abs(theirs.stats - list(ours.result.values())).max():.0e}")
