"""Print the milliseconds from a JPEG to its boxes, and the test AP, for each format of a detector.

python benchmarks/latency.py EXPORT PHOTO     (an export in the workspace that made it)
"""

import json
import re
import statistics
import sys
import timeit
from pathlib import Path
from tempfile import TemporaryDirectory

from measure import convpipe as command

export, photo = sys.argv[1:]


def milliseconds(call):
    return 1000 * statistics.median(timeit.repeat(call, number=1, repeat=320)[20:])


def onnx(name):
    """With the client that the manual prints."""
    import onnxruntime

    manual, client = (Path(__file__).parents[1] / "docs/exports.md").read_text(), {}
    exec(re.search(r"```python\n(import json.*?)```", manual, re.DOTALL)[1], client)
    with TemporaryDirectory() as scratch:
        try:
            ap = command("export", export, "--format", name, "-o", f"{scratch}/onnx").result["metrics"]["ap"]
        except SystemExit:  # int8 is refused if it loses too much
            return None
        recipe = json.loads(Path(scratch, "onnx/model.json").read_text())
        session = onnxruntime.InferenceSession(f"{scratch}/onnx/model.onnx")
    return milliseconds(lambda: session.run(recipe["outputs"], client["prepare"](photo, recipe))), ap


def saved_model():
    import convpipe

    model = convpipe.load(export)
    return milliseconds(lambda: model.predict(photo)), model.manifest.metrics["ap"]


formats = {"ONNX": onnx("onnx"), "ONNX int8": onnx("onnx_int8"), "SavedModel": saved_model()}
print(json.dumps({name: figures for name, figures in formats.items() if figures}))
