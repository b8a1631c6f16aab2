"""One format's folder: the converted model, checked and measured, with what a client needs to use it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from convpipe.components.data.examples import Example
from convpipe.components.data.storage.packs import Packs
from convpipe.components.errors import Refused
from convpipe.components.export.formats import FORMATS
from convpipe.components.export.measurement import Measurement
from convpipe.components.export.parity import check_parity
from convpipe.components.export.portable_graph import GraphInputs, PortableGraph, Runner
from convpipe.components.files import write_json, write_packed
from convpipe.components.inference.manifest import load_keras_model, read_feature_calibration
from convpipe.components.inference.model import Model
from convpipe.components.inference.predictor import Predictor, Prepared
from convpipe.components.ops.canvas import PADDING
from convpipe.components.runtime.timing import latency
from convpipe.components.tasks.base.prediction import CLASS_OUTPUTS
from convpipe.components.tasks.base.task import Task

FORMAT_VERSION = 2
DESCRIPTION = "model.json"
MOST_LOSS = 0.02  # of a headline metric
QUANTISATION_SAMPLES = 100
PARITY_SAMPLES = 3


@dataclass(frozen=True)
class HeldOutData:
    """Images that the model has not trained on. Without any, a float format is checked on made-up ones."""

    validation: Sequence[Example]
    test: Sequence[Example]
    packs: Packs

    def values(self, examples: Sequence[Example], model: Model) -> Iterator[np.ndarray]:
        return (model.modality.original(self.packs, example.record) for example in examples)


class ConvertedGraph:
    """A converted model behind the SavedModel's interface, so that a `Predictor` can run it."""

    def __init__(self, run: Runner, model: Model) -> None:
        self._run, self.fit = run, model.graph.fit
        self.scan: Any = getattr(model.graph, "scan", None)
        self._names = np.array([*(name.encode() for name in model.classes), b""], object)  # -1 is no class

    def answer(self, canvases: np.ndarray, sizes: np.ndarray) -> dict[str, np.ndarray]:
        rows = [self._run(_graph_inputs(Prepared(*pair))) for pair in zip(canvases, sizes, strict=True)]
        outputs = {name: np.concatenate([row[name] for row in rows]) for name in rows[0]}
        return {name: self._names[x] if name in CLASS_OUTPUTS else x for name, x in outputs.items()}


def write_portable(name: str, model: Model, data: HeldOutData, folder: Path) -> Measurement:
    """Nothing is written unless the checks pass."""
    target = FORMATS[name]
    runtime = import_module(target.module)
    stored = load_keras_model(model.path)
    graph = PortableGraph(
        stored, model.task.network(model.spec), model.calibration | read_feature_calibration(model.path)
    )
    some = sorted(data.validation, key=lambda example: example.record.id)[:QUANTISATION_SAMPLES]
    samples = [_graph_inputs(model.fit(one)) for one in data.values(some, model)] if target.int8 else None
    content = runtime.convert(graph, samples)
    run = runtime.runner(content)
    converted = Predictor(ConvertedGraph(run, model), model.spec, model.calibration)

    batch, gap = list(map(model.fit, _oblong(list(data.values(some[:PARITY_SAMPLES], model)), model))), None
    if not target.int8:
        gap = check_parity(
            model.task, converted.run_batch(batch), model.run_batch(batch), f"{name} model", "SavedModel"
        )
    metrics = _measure(converted, data) if data.test else {}
    if target.int8:
        _refuse_a_loss(
            name, metrics, model.task.evaluator.measure(model.evaluate(data.test, data.packs)), data, model.task
        )
    inputs = _graph_inputs(batch[0])
    write_packed(folder / target.file, content)
    write_json(folder / DESCRIPTION, _description(name, model, list(run(inputs))), dict[str, Any], indent=2)
    return Measurement(name, len(content), latency(lambda: run(inputs)), gap, metrics)


def _graph_inputs(one: Prepared) -> GraphInputs:
    return {"canvas": one.canvas[None], "size": np.array([one.size], np.int32)}


def _oblong(pictures: list[np.ndarray], model: Model) -> list[np.ndarray]:
    """Each whole, wide and tall: a square image would hide a mix-up of the axes."""
    pictures = pictures or [
        np.random.default_rng(0).integers(256, size=model.modality.shape).astype(model.modality.dtype)
    ]
    return [
        part
        for pixels in pictures
        for half in [max(1, min(pixels.shape[:-1]) // 2)]
        for part in (pixels, pixels[:half], pixels[..., :half, :])
    ]


def _measure(predictor: Predictor, data: HeldOutData) -> dict[str, float]:
    evaluator = predictor.task.evaluator
    metrics = evaluator.measure(predictor.evaluate(data.test, data.packs))
    return {name: metrics[name] for name in evaluator.metrics.headline}


def _refuse_a_loss(
    name: str, metrics: dict[str, float], exact: dict[str, float], data: HeldOutData, task: Task
) -> None:
    for metric, value in metrics.items():
        if not (loss := task.evaluator.metrics.signed(metric, exact[metric] - value)) <= MOST_LOSS + 1e-9:
            raise Refused(
                f"Not exported: as {name}, {metric} goes from {exact[metric]:.3f} to {value:.3f} on "
                f"{len(data.test):,} test images, a loss of {loss:.3f} (allowed: {MOST_LOSS}). Use "
                f"{name.removesuffix('_int8')}, or another backbone: ResNets suffer least from int8."
            )


def _description(name: str, model: Model, outputs: list[str]) -> dict[str, Any]:
    return {
        "format_version": FORMAT_VERSION,
        "format": name,
        "export": model.manifest.id,
        "task": model.task.name,
        "classes": model.classes,
        "input_size": model.spec.input_size,
        "kind": model.modality.name,
        "resize": "linear with antialiasing; an image is upright RGB in 0..255",
        "transparency": "white" if model.spec.decoding.composite else "dropped",
        "levels": model.spec.decoding.levels,
        "letterbox": model.modality.letterbox,
        "padding": PADDING,
        "outputs": sorted(outputs),
    }
