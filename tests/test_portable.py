"""Exports for other runtimes, and for older TensorFlow."""

import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from made_up import COLOURS, QUICK, photo, save
from made_up_boxes import SMALL
from PIL import Image

import convpipe
from convpipe.components.export.card import _escaped
from convpipe.components.tasks.base.prediction import unbatch

MANUAL = (Path(__file__).resolve().parents[1] / "docs/exports.md").read_text()
PREPARE, *CLIENTS = re.findall(r"```python\n(.*?)```", MANUAL.partition("## ONNX and LiteRT")[2], re.DOTALL)
CLIENTS = dict(zip(("onnx", "litert"), CLIENTS, strict=True))
PRINT = "print(json.dumps({name: value[0].tolist() for name, value in answer.items()}))"
OLD_TENSORFLOW = """
import json, sys, tensorflow as tf
assert tf.__version__.startswith("2.19.")
for folder in sys.argv[1:]:
    answer = tf.saved_model.load(folder).signatures["serving_default"](image_bytes=[open("photo.jpg", "rb").read()])
    print(json.dumps({name: value[0].numpy().tolist() for name, value in answer.items() if value.dtype != tf.string}))
"""


def oblong_photo(boxes):
    paths = [path for path in sorted((boxes / "test").iterdir()) if path.suffix != ".json"]
    save(Image.open(paths[1]).convert("RGB").resize((150, 90)), "photo.jpg", quality=95)


def assert_as_the_saved_model(answer, export, recipe=None):
    """With a `recipe`, for the canvas that the manual's client makes by it."""
    model = convpipe.load(export)
    prepared = model.prepare(model.modality.decode(Path("photo.jpg").read_bytes()))
    (expected,) = model.run_batch([prepared])
    if recipe:
        exec(PREPARE, client := {})
        canvas, size = client["prepare"]("photo.jpg", json.loads(Path(recipe, "model.json").read_text())).values()
        assert np.abs(canvas - prepared.canvas).max() <= 1.01
        expected = unbatch(model.graph.answer(canvas, size))[0]
    shown = slice(max(1, expected.get("confident", 99)))
    for name, value in answer.items():
        if name in ("label", "labels"):
            assert np.array_equal(
                np.atleast_1d(np.array(model.classes, "S")[value])[shown],
                np.atleast_1d(expected[name])[shown].astype("S"),
            )
        elif name != "count":
            assert np.atleast_1d(value)[shown] == pytest.approx(
                np.atleast_1d(expected[name])[shown], abs=0.02 if name == "boxes" else 1e-3
            )


def ask_the_manuals_client(python, name):
    script = "\n".join([PREPARE, CLIENTS[name], PRINT])
    return json.loads(subprocess.run([python, "-c", script], stdout=subprocess.PIPE, check=True).stdout)


@pytest.mark.parametrize("name", CLIENTS)
def test_the_manuals_client_gives_the_detectors_answer(cli, detector, boxes, name):
    status, out, _ = cli("export", detector.pushed, "--format", name, "--json")
    assert status == 0 and json.loads(out)["metrics"]["ap"] == pytest.approx(detector.metrics["ap"], abs=1e-3)
    oblong_photo(boxes)
    assert_as_the_saved_model(ask_the_manuals_client(sys.executable, name), detector.export, name)
    assert "This file" in Path(name, "MODEL_CARD.md").read_text()
    assert cli("export", detector.pushed, "--format", name)[0] == 2  # nothing is replaced


def test_int8_needs_images_and_is_refused_with_its_loss(cli, classifier, monkeypatch):
    status, _, err = cli("export", classifier.export, "--format", "onnx_int8", "--workspace", "elsewhere")
    assert status == 2 and "--data" in err
    monkeypatch.setattr("convpipe.components.export.portable._measure", lambda *_: {"accuracy": 0.97})
    status, _, err = cli("export", classifier.export, "--format", "onnx_int8")
    assert status == 3 and "goes from 1.000 to 0.970" in err and not Path("onnx_int8").exists()


def test_a_missing_extra_is_named_before_any_work(colours, monkeypatch):
    monkeypatch.setattr("convpipe.components.runtime.extras.find_spec", lambda name: None)
    with pytest.raises(convpipe.InputError, match=r"pip install '\.\[litert\]'"):
        convpipe.run(colours, {"export.formats": ["litert_int8"]})
    assert not list(Path().iterdir())


def test_the_model_card(classifier):
    card = Path(classifier.pushed, "MODEL_CARD.md").read_text()
    for part in ("| red | 1.000 | 1.000 |", "image_bytes: string (any)", "| (all) |", "not pretrained; no licence"):
        assert part in card
    assert _escaped("a|b <i>\n[x](http://y) _z_ a_b") == r"a\|b \<i\> \[x\](http\://y) \_z\_ a_b"


@pytest.mark.slow
def test_all_formats_in_a_run_answer_without_tensorflow(colours, boxes, python_with):
    python = python_with("onnxruntime", "ai-edge-litert", "pillow")
    assert subprocess.run([python, "-c", "import tensorflow"], capture_output=True).returncode
    formats = {"export.formats": ["onnx", "litert", "litert_int8"]}
    for data, settings in ((colours, QUICK), (boxes, SMALL)):
        result = convpipe.run(data, settings | formats)
        oblong_photo(boxes) if data is boxes else save(photo(3, COLOURS["green"], (70, 33)), "photo.jpg")
        for name in CLIENTS:
            Path(name).unlink(missing_ok=True)
            Path(name).symlink_to(Path(result.pushed, name))
            assert_as_the_saved_model(ask_the_manuals_client(python, name), result.export, name)
        Path("litert").unlink()
        Path("litert").symlink_to(Path(result.pushed, "litert_int8"))
        assert ask_the_manuals_client(python, "litert") and "litert_int8" in Path(result.report).read_text()


@pytest.mark.slow
def test_tensorflow_2_19_loads_the_export(classifier, detector, boxes, python_with):
    oblong_photo(boxes)
    command = [python_with("tensorflow-cpu==2.19.*"), "-c", OLD_TENSORFLOW, classifier.export, detector.export]
    lines = subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout.splitlines()
    for line, result in zip(lines, (classifier, detector), strict=True):
        assert_as_the_saved_model(json.loads(line), result.export)
