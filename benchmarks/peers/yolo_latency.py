"""Print the milliseconds from a JPEG to its boxes, for each CPU export of YOLO11n. Runs in the peers' environment.

python yolo_latency.py FOLDER PHOTO     (after yolo_train.py)
"""

import json
import os
import statistics
import sys
import timeit
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path

SIZE, STRIDE = 320, 32
folder, photo = Path(sys.argv[1]), sys.argv[2]
os.environ |= {"YOLO_OFFLINE": "True", "YOLO_AUTOINSTALL": "False", "YOLO_CONFIG_DIR": str(folder)}

with redirect_stdout(sys.stderr):
    import torch
    from PIL import Image
    from ultralytics import YOLO

    sides = Image.open(photo).size[::-1]
    shape = [-(-side * SIZE // max(sides) // STRIDE) * STRIDE for side in sides]  # no time goes to padding
    files = {"PyTorch": folder / "best.pt"}
    files |= {name: YOLO(folder / "best.pt").export(format=name.lower(), imgsz=shape) for name in ("ONNX", "OpenVINO")}
    files["OpenVINO int8"] = YOLO(folder / "best.pt").export(
        format="openvino", imgsz=shape, int8=True, data=folder / "data.yaml"
    )
    times = {}
    for name, file in files.items():
        predict = partial(YOLO(file, task="detect").predict, photo, imgsz=shape, verbose=False)
        predict()
        torch.set_num_threads(os.cpu_count() if name == "PyTorch" else 1)  # its threads would fight the runtime's
        times[name] = 1000 * statistics.median(timeit.repeat(predict, number=1, repeat=320)[20:])
print(json.dumps(times))
