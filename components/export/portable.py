"""One format's folder: the converted model, checked and measured, with what a client needs to use it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path

import numpy as np

from convpipe.components.data.examples import Example
from convpipe.components.data.storage.packs import Packs
from convpipe.components.errors import InputError, Refused
from convpipe.components.export.measurement import Measurement
from convpipe.components.export.parity import check_parity
from convpipe.components.export.portable_graph import PortableGraph, Samples
from convpipe.components.inference.converted import LOCATOR, ConvertedGraph
from convpipe.components.inference.formats import FORMATS
from convpipe.components.inference.manifest import LOCATOR_FILE, load_keras_model, read_feature_calibration
from convpipe.components.inference.model import Model
from convpipe.components.inference.predictor import Predictor, Prepared
from convpipe.components.inference.recipe import write_recipe
from convpipe.components.runtime.timing import latency
from convpipe.components.tasks.base.task import Task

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


def write_portable(name: str, model: Model, data: HeldOutData, folder: Path) -> Measurement:
    """Into a draft folder, which the caller throws away if a check fails."""
    target, some = FORMATS[name], sorted(data.validation, key=lambda example: example.record.id)[:QUANTISATION_SAMPLES]
    samples = [_graph_inputs(model.fit(one)) for one in data.values(some, model)] if target.int8 else None
    write_files(name, model, folder, None if name.startswith("onnx") else 1, samples)
    size = sum(path.stat().st_size for path in folder.iterdir())
    graph = ConvertedGraph(target.engine, folder / target.file, model.spec, model.calibration)
    converted, pictures = (
        Predictor(graph, model.spec, model.calibration),
        list(data.values(some[:PARITY_SAMPLES], model)),
    )
    gap = None if target.int8 else check_portable(name, converted, model, pictures)
    metrics = _measure(converted, data) if data.test else {}
    if target.int8:
        _refuse_a_loss(
            name, metrics, model.task.evaluator.measure(model.evaluate(data.test, data.packs)), data, model.task
        )
    one = [converted.fit(np.zeros(model.modality.shape, model.modality.dtype))]
    write_recipe(folder, name, model.manifest, model.modality, list(converted.run_batch(one)[0]))
    return Measurement(name, size, latency(lambda: converted.run_batch(one)), gap, metrics)


def write_files(name: str, model: Model, folder: Path, batch: int | None, samples: Samples = None) -> None:
    if not (model.task.models.is_portable and all(step.is_portable for step in model.spec.preprocess)):
        raise InputError(f"{model.path}: with its task or its filters, a model is only a SavedModel.")
    target, network, has_locator = FORMATS[name], model.task.network(model.spec), (model.path / LOCATOR_FILE).exists()
    if target.engine == "litert" and (has_locator or None in model.modality.canvas_shape):
        raise InputError(f"{name} needs inputs of one size, and this model takes any. Choose onnx or openvino.")
    calibration, convert = (
        model.calibration | read_feature_calibration(model.path),
        import_module(target.module).convert,
    )
    folder.mkdir(exist_ok=True)
    graph = PortableGraph.of(load_keras_model(model.path), network, model.modality, calibration, batch)
    convert(graph, samples, folder / target.file)
    if has_locator:
        locator = PortableGraph.of_locator(load_keras_model(model.path, LOCATOR_FILE), network)
        convert(locator, None, (folder / target.file).with_stem(LOCATOR))


def check_portable(name: str, converted: Predictor, model: Model, pictures: list[np.ndarray]) -> float:
    """Both get the same canvases. Returns the gap."""
    batch = list(map(model.fit, _oblong(pictures, model)))
    ours, theirs = ([predictor.run_batch([one])[0] for one in batch] for predictor in (converted, model))
    return check_parity(model.task, ours, theirs, f"{name} model", "SavedModel")


def _graph_inputs(one: Prepared) -> dict[str, np.ndarray]:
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
