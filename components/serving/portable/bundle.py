"""One format's folder: the converted model, checked and measured, with what a client needs to use it."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

import keras
import numpy as np

from components.data.examples import Example
from components.data.packs import Packs
from components.errors import ConvpipeError, Refused
from components.files import write_json, write_packed
from components.ops.canvas import PADDING
from components.serving.manifest import KERAS_FILE
from components.serving.measurement import PARITY, Measurement
from components.serving.model import Model
from components.serving.portable import FORMATS
from components.serving.portable.core import Core, Feed, Runner
from components.tasks.method import rows
from components.tasks.task import CLASS_OUTPUTS, Answer, Outcome, Task

FORMAT_VERSION = 1
RECIPE = "model.json"
MOST_LOSS = 0.02  # of a headline metric
QUANTISATION_SAMPLES = 100
PARITY_SAMPLES = 3


@dataclass(frozen=True)
class Material:
    """Images that the model has not trained on. Without any, a float format is checked on made-up ones."""

    validation: Sequence[Example]
    test: Sequence[Example]
    packs: Packs

    def values(self, examples: Sequence[Example], model: Model) -> Iterator[np.ndarray]:
        return (model.kind.decode(self.packs.original(example.record)) for example in examples)


def write_bundle(name: str, model: Model, material: Material, folder: Path) -> Measurement:
    """Nothing is written unless the checks pass."""
    kind, plan = FORMATS[name], model.manifest.plan
    runtime = import_module(kind.module)
    network = keras.saving.load_model(model.path / KERAS_FILE, compile=False)
    core = Core(network, model.task.method(plan), model.manifest.calibration)
    some = sorted(material.validation, key=lambda example: example.record.id)[:QUANTISATION_SAMPLES]
    content = runtime.convert(core, [_feed(model, one) for one in material.values(some, model)] if kind.int8 else None)
    run = runtime.runner(content)

    feeds = [_feed(model, pixels) for pixels in _oblong(list(material.values(some[:PARITY_SAMPLES], model)), model)]
    gap = None if kind.int8 else _checked_gap(name, run, feeds, model)
    metrics = _measure(run, model, material) if material.test else {}
    if kind.int8:
        _refuse_a_loss(
            name, metrics, model.task.measure(model.outcome(material.test, material.packs)), material, model.task
        )
    write_packed(folder / kind.file, content)
    write_json(folder / RECIPE, _recipe(name, model, list(run(feeds[0]))), dict[str, Any], indent=2)
    return Measurement(name, len(content), latency(lambda: run(feeds[0])), gap, metrics)


def latency(call: Callable[[], object]) -> float:
    """The median of a few calls, in seconds."""
    times: list[float] = []
    while len(times) < 3 or (len(times) < 30 and sum(times[1:]) < 0.2):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return float(np.median(times[1:]))


def _feed(model: Model, pixels: np.ndarray) -> Feed:
    return {"canvas": model.graph.fit(pixels[None]).numpy(), "size": np.array([pixels.shape[:2]], np.int32)}


def _oblong(pictures: list[np.ndarray], model: Model) -> list[np.ndarray]:
    """Each whole, wide and tall: a square image would hide a mix-up of the axes."""
    pictures = pictures or [np.random.default_rng(0).integers(256, size=model.kind.shape).astype(model.kind.dtype)]
    return [
        part
        for pixels in pictures
        for half in [max(1, min(pixels.shape[:-1]) // 2)]
        for part in (pixels, pixels[:half], pixels[..., :half, :])
    ]


def _answer(run: Runner, feed: Feed, model: Model) -> Answer:
    names = np.array([*(name.encode() for name in model.classes), b""], object)
    return {name: names[batch[0]] if name in CLASS_OUTPUTS else batch[0] for name, batch in run(feed).items()}


def _checked_gap(name: str, run: Runner, feeds: list[Feed], model: Model) -> float:
    expected = [rows(model.graph.answer(feed["canvas"], feed["size"]))[0] for feed in feeds]
    answers = [_answer(run, feed, model) for feed in feeds]
    gap = float(np.max(list(map(model.task.disagreement, answers, expected))))
    if not gap <= PARITY:
        raise ConvpipeError(
            f"The {name} model's answers differ from the SavedModel's by {gap:.2g} (allowed: {PARITY}), so it was "
            "not kept. This is a fault in convpipe; please report it with your config."
        )
    return gap


def _measure(run: Runner, model: Model, material: Material) -> dict[str, float]:
    answers = [_answer(run, _feed(model, pixels), model) for pixels in material.values(material.test, model)]
    metrics = model.task.measure(Outcome(material.test, answers, model.classes, model.manifest.calibration))
    return {name: metrics[name] for name in model.task.headline}


def _refuse_a_loss(
    name: str, metrics: dict[str, float], exact: dict[str, float], material: Material, task: Task
) -> None:
    for metric, value in metrics.items():
        if not (loss := task.merit(metric, exact[metric] - value)) <= MOST_LOSS + 1e-9:
            raise Refused(
                f"Not exported: as {name}, {metric} goes from {exact[metric]:.3f} to {value:.3f} on "
                f"{len(material.test):,} test images, a loss of {loss:.3f} (allowed: {MOST_LOSS}). Use "
                f"{name.removesuffix('_int8')}, or another backbone: ResNets suffer least from int8."
            )


def _recipe(name: str, model: Model, outputs: list[str]) -> dict[str, Any]:
    return {
        "format_version": FORMAT_VERSION,
        "format": name,
        "export": model.manifest.id,
        "task": model.task.name,
        "classes": model.classes,
        "input_size": model.manifest.plan.input_size,
        "kind": model.kind.name,
        "resize": "linear with antialiasing; an image is upright RGB in 0..255",
        "letterbox": model.kind.letterbox,
        "padding": PADDING,
        "outputs": sorted(outputs),
    }
