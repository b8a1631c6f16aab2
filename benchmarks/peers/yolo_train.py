"""Train Ultralytics' YOLO11n from random weights, and print its test AP over time. Runs in the peers' environment.

python yolo_train.py FOLDER MINUTES     (FOLDER comes from `layouts.for_yolo`; the model is left there as best.pt)
"""

import json
import os
import shutil
import sys
import time
from contextlib import redirect_stdout
from pathlib import Path

STARTED = float(os.environ["STARTED"])  # the command, so that the imports count
SIZE, LOOKS = 320, 12
folder, minutes = Path(sys.argv[1]), float(sys.argv[2])
os.environ |= {"YOLO_OFFLINE": "True", "YOLO_AUTOINSTALL": "False", "YOLO_CONFIG_DIR": str(folder)}
snapshots = {}


def keep_snapshot(trainer):
    """Only copied now: scoring it would take from the training's time."""
    seconds = time.time() - STARTED
    if seconds > (len(snapshots) + 1) * 60 * minutes / LOOKS:
        snapshots[seconds] = shutil.copy(trainer.best, folder / f"after_{seconds:.0f}.pt")


def train():
    # It would download this font even though it draws nothing.
    shutil.copy(font_manager.findfont("DejaVu Sans"), ultralytics.utils.USER_CONFIG_DIR / "Arial.ttf")
    model = ultralytics.YOLO("yolo11n.yaml")
    model.add_callback("on_train_start", lambda _: torch.set_num_threads(os.cpu_count()))  # it spares a core otherwise
    model.add_callback("on_model_save", keep_snapshot)
    settings = {"device": "cpu", "amp": False, "cache": "ram", "plots": False, "verbose": False, "project": folder}
    model.train(data=folder / "data.yaml", imgsz=SIZE, time=minutes / 60, pretrained=False, **settings)
    snapshots[time.time() - STARTED] = shutil.copy(model.trainer.best, folder / "best.pt")


def average_precision(weights, truth):
    model, results = ultralytics.YOLO(weights), []
    for image in truth.imgs.values():
        (answer,) = model.predict(folder / image["file_name"], imgsz=SIZE, conf=0.001, verbose=False)
        for x0, y0, x1, y1, score, number in answer.boxes.data.tolist():
            box = [x0, y0, x1 - x0, y1 - y0]
            results.append({"image_id": image["id"], "category_id": int(number), "bbox": box, "score": score})
    if not results:
        return 0.0
    scoring = COCOeval(truth, truth.loadRes(results), "bbox")
    scoring.evaluate()
    scoring.accumulate()
    scoring.summarize()
    return scoring.stats[0]


with redirect_stdout(sys.stderr):
    import torch
    import ultralytics
    from matplotlib import font_manager
    from pycocotools.coco import COCO
    from pycocotools.cocoeval import COCOeval

    train()
    test = COCO(folder / "test.json")
    curve = [(seconds, average_precision(weights, test)) for seconds, weights in snapshots.items()]
print(json.dumps(curve))
