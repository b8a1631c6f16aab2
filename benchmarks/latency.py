"""Print the milliseconds from a JPEG to its boxes, and the test AP, for each format of a detector.

python benchmarks/latency.py EXPORT PHOTO     (an export in the workspace that made it)
"""

import json
import statistics
import sys
import timeit
from tempfile import TemporaryDirectory

from measure import convpipe as command

import convpipe

export, photo = sys.argv[1:]


def milliseconds(call):
    return 1000 * statistics.median(timeit.repeat(call, number=1, repeat=320)[20:])


def converted(name):
    with TemporaryDirectory() as scratch:
        try:
            ap = command("export", export, "--format", name, "-o", f"{scratch}/model").result["metrics"]["ap"]
        except SystemExit:  # int8 is refused if it loses too much
            return None
        model = convpipe.load(f"{scratch}/model")
    return milliseconds(lambda: model.predict(photo)), ap


def on_engine(engine):
    model = convpipe.load(export, engine)
    return milliseconds(lambda: model.predict(photo)), model.manifest.metrics["ap"]


formats = {"OpenVINO int8": converted("openvino_int8")}
formats |= {"OpenVINO": on_engine("openvino"), "ONNX": on_engine("onnxruntime"), "SavedModel": on_engine("tensorflow")}
print(json.dumps({name: figures for name, figures in formats.items() if figures}))
