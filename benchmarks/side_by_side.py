"""convpipe beside timm and Ultralytics. It writes the table and the plots of docs/performance.md: `make bench`.

python benchmarks/side_by_side.py CLASS_FOLDERS BOXES PEERS_PYTHON SCRATCH

Each measurement is kept in SCRATCH, so a run that was stopped goes on. Delete that folder to measure afresh.
"""

import json
import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import layouts
import numpy as np
from comparison import Race, write_comparison
from measure import convpipe, output_of
from PIL import Image

from convpipe.components.runtime.devices import cpu_has

HERE = Path(__file__).parent
SEEDS = range(3)
TIMM_MODELS = ("resnet18", "mobilenetv3_large_100")
TIMM_SIZE, YOLO_MINUTES = 160, 30
# Each is a whole run, from the command to the pushed model.
CLASSIFIERS = {"the defaults": {}, "mobilenetv3": {"model.name": "mobilenetv3"}}
DETECTORS = {
    "the defaults": {},
    "from random weights": {"model.weights": "none", "model.input_size": [256, 320], "train.minutes": 2},
}
RESNET_BATCH = 32
PRECISIONS = ["float32"] + ["mixed_bfloat16"] * cpu_has("avx512_bf16")  # other processors only emulate it

if len(sys.argv) != 5 or not all(sys.argv):
    sys.exit("Give both data folders: make bench CLASSES=photos/ BOXES=cells/")
classes, boxes, peers_python, scratch = (Path(argument).absolute() for argument in sys.argv[1:])


def kept(name, measure):
    path = scratch / f"{name}.json"
    if not path.exists():
        print(f"measuring {name}", file=sys.stderr)
        scratch.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(measure()))
    return json.loads(path.read_text())


def peer(script, *arguments):
    return json.loads(output_of(peers_python, HERE / "peers" / script, *arguments))


def assignments(settings):
    return [f"{key}={value}" for key, value in settings.items()]


def our_run(data, settings):
    name = " ".join([Path(data).name, *assignments(settings)])

    def measure():
        options = [word for assignment in assignments(settings) for word in ("--set", assignment)]
        shutil.rmtree(scratch / name, ignore_errors=True)
        done = convpipe("run", data, "--workspace", scratch / name, *options)
        history = json.loads(Path(done.result["stages"][4]["path"], "history.json").read_text())
        stages = {stage["name"]: stage["seconds"] for stage in done.result["stages"]}
        spent = {"seconds": done.seconds, "in_steps": history["step_seconds"], "stages": stages}
        return spent | done.result["metrics"] | {"export": done.result["pushed"]}

    return kept(name, measure)


def our_steps(data, settings):
    name = " ".join(["steps", data.name, *assignments(settings)])
    return kept(name, lambda: json.loads(output_of(sys.executable, HERE / "steps.py", data, *assignments(settings))))


def timm_curve(model, seed):
    with TemporaryDirectory() as folder:
        layouts.for_timm(classes, layouts.splits_of(classes, {"data.split_seed": seed}), Path(folder))
        output_of(peers_python, "-c", f"import timm; timm.create_model({model!r}, pretrained=True)")  # the download
        return peer("timm_train.py", folder, model, seed)


def yolo_curve():
    layouts.for_yolo(boxes, layouts.splits_of(boxes, {}), scratch / "yolo")
    return peer("yolo_train.py", scratch / "yolo", YOLO_MINUTES)


def mean_points(data, variants, varied, metric):
    runs = {title: [our_run(data, settings | {varied: n}) for n in SEEDS] for title, settings in variants.items()}
    return {title: np.mean([(run["seconds"], run[metric]) for run in own], axis=0) for title, own in runs.items()}


def classifiers():
    theirs = {
        f"timm {model}": np.mean([kept(f"{model} {n}", lambda m=model, n=n: timm_curve(m, n)) for n in SEEDS], 0)
        for model in TIMM_MODELS
    }
    return Race(classes.name, "accuracy", mean_points(classes, CLASSIFIERS, "data.split_seed", "accuracy"), theirs)


def detectors():
    theirs = {"YOLO11n from random weights": np.array(kept("yolo11n", yolo_curve))}
    return Race(boxes.name, "AP", mean_points(boxes, DETECTORS, "seed", "ap"), theirs)


def latencies():
    photo = scratch / "photo.jpg"
    Image.open(min((scratch / "yolo/images/test").iterdir())).convert("RGB").resize((640, 480)).save(photo, quality=90)

    def measured(title, run):
        return kept(
            f"latency {title}", lambda: json.loads(output_of(sys.executable, HERE / "latency.py", run["export"], photo))
        )

    ours = {title: measured(title, our_run(boxes, settings | {"seed": 0})) for title, settings in DETECTORS.items()}
    return ours, kept("latency of yolo11n", lambda: peer("yolo_latency.py", scratch / "yolo", photo))


def resnet_rates(precision):
    settings = {"model.name": "resnet18", "model.weights": "none", "model.input_size": TIMM_SIZE}
    ours = our_steps(classes, settings | {"train.batch_size": RESNET_BATCH, "train.precision": precision})
    return ours, kept(f"steps of timm {precision}", lambda: peer("timm_steps.py", TIMM_SIZE, RESNET_BATCH, precision))


write_comparison(
    HERE.parent / "docs/performance.md",
    classifiers(),
    detectors(),
    latencies(),
    {precision: resnet_rates(precision) for precision in PRECISIONS},
    {data.name: our_steps(data, {}) for data in (classes, boxes)},
    our_run("sample:digits", {}),
)
