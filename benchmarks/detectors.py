"""The three detectors after the same time, and the sliding window's one pass against a pass for each window.

python benchmarks/detectors.py DATA PHOTO.jpg MINUTES
"""

import sys
import timeit
from tempfile import TemporaryDirectory

import numpy as np
from measure import convpipe as command

import convpipe


def milliseconds(call, repeat=30):
    call()
    return 1000 * np.median(timeit.repeat(call, number=1, repeat=repeat))


def time_the_windows(model):
    import keras
    import tensorflow as tf

    from convpipe.components.models.fusion import fused

    network, classifier = (
        model.task.network(model.spec),
        keras.saving.load_model(model.path / "model.keras", compile=False),
    )
    canvases, count = tf.random.uniform([2, *network.modality.shape], 0, 255), len(network.windows.priors)
    crops = network.windows.crops(network.windows.pyramid(canvases), np.tile(np.arange(count), (2, 1)))
    together, apart = tf.function(network.forward(classifier)), tf.function(fused(classifier))
    batches = np.array_split(crops, len(crops) // 256)
    one, each = milliseconds(lambda: together(canvases)), milliseconds(lambda: list(map(apart, batches)), 5)
    print(f"{count:,} windows: {one / 2:.1f} ms in one pass, {each / 2:.0f} ms in batches of crops; {each / one:.1f}x")


data, photo, minutes = sys.argv[1:]
for name in ("fcos", "yolo", "faster_rcnn", "sliding_window"):
    with TemporaryDirectory() as workspace:
        options = ["--workspace", workspace, "--set", f"model.name={name}", "--set", "export.formats=[onnx]"]
        result = command("run", data, *options, "--set", f"train.minutes={minutes}").result
        model, seconds = convpipe.load(result["export"]), result["stages"][4]["seconds"]
        latency = milliseconds(lambda model=model: model.predict(photo))
        size = (model.path / "onnx/model.onnx").stat().st_size / 2**20
        figures = "AP50 {ap50:.3f}, AP {ap:.3f}".format(**result["metrics"])
        print(f"{name}: {figures}, training {seconds:.0f} s, predict {latency:.0f} ms, ONNX {size:.1f} MiB", flush=True)
        if name == "sliding_window":
            time_the_windows(model)
