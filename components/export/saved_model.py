"""Checking and measuring a SavedModel that was just written."""

import math
from collections.abc import Sequence

import numpy as np

from convpipe.components.data.examples import Example
from convpipe.components.data.storage.packs import Packs
from convpipe.components.export.graph import ServingGraph
from convpipe.components.export.measurement import Measurement
from convpipe.components.export.parity import check_parity, within_tolerance
from convpipe.components.inference.manifest import read_feature_calibration
from convpipe.components.inference.model import Model
from convpipe.components.inference.predictor import Predictor
from convpipe.components.runtime.timing import latency
from convpipe.components.tasks.base.prediction import unbatch


def check_saved_model(model: Model, graph: ServingGraph, examples: Sequence[Example], packs: Packs) -> Measurement:
    """Compare the reloaded export, given files, with the plain Keras model, given their pixels."""
    calibration = model.calibration | read_feature_calibration(model.path)
    serve, served, prepared = model.graph.signatures["serving_default"], [], []
    reference = Predictor(ServingGraph(graph.model, model.spec, calibration, plain=True), model.spec, model.calibration)
    for example in examples:
        values, arguments = graph.modality.request(packs.original(example.record))
        if values is None:  # the graph's decoder disagrees with ours
            within_tolerance(math.inf, "export", "trained model")
        else:
            served += unbatch(serve(**arguments))
            prepared.append((None, reference.prepare(values)))
    gap = check_parity(model.task, served, [row for _, row in reference.run(prepared)], "export", "trained model")

    files = [model.path / "saved_model.pb", *(model.path / "variables").iterdir()]
    canvas, size = np.zeros((1, *graph.modality.shape), np.float32), np.array([graph.modality.shape[:2]], np.int32)
    seconds = latency(lambda: model.graph.answer(canvas, size))
    metrics = {name: model.manifest.metrics[name] for name in model.task.evaluator.metrics.headline}
    return Measurement("saved_model", sum(path.stat().st_size for path in files), seconds, gap, metrics)
