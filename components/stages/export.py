"""Write the SavedModel, and prove that it answers as the trained model does."""

import shutil
from collections.abc import Sequence

import keras
import numpy as np
import tensorflow as tf

from components import progress
from components.data.examples import Example, content_id
from components.data.packs import Packs
from components.errors import ConvpipeError
from components.files import read_json
from components.progress import counted
from components.report.data import images_table
from components.serving.card import CARD, write_card
from components.serving.evidence import Evidence
from components.serving.graph import ServingGraph
from components.serving.manifest import KERAS_FILE, SAVED_MODEL, Manifest, read_trained_on, write_trained_on
from components.serving.measurement import PARITY, Measurement, describe_formats, one_line
from components.serving.model import Model
from components.serving.portable.bundle import Material, latency, write_bundle
from components.serving.settings import ExportSettings
from components.serving.signatures import describe_signatures
from components.stages.job import Job, Summary
from components.tasks import task_named
from components.tasks.method import rows
from components.tasks.task import Evaluation

PARITY_EXAMPLES = 8


def run(job: Job, export: ExportSettings) -> Summary:
    index, plan = job.unseen_index(), job.plan()
    evaluation = read_json(job.inputs["evaluate"] / "evaluation.json", Evaluation)
    task, folder = task_named(plan.task), job.output / SAVED_MODEL
    model = keras.saving.load_model(job.inputs["train"] / KERAS_FILE, compile=False)
    graph = ServingGraph(model, task.method(plan), evaluation.calibration)
    graph.write(folder)
    shutil.copy(job.inputs["train"] / KERAS_FILE, folder / KERAS_FILE)
    weights = content_id(b"".join(array.tobytes() for array in model.get_weights()))
    manifest = Manifest(f"{job.key}-{weights}", plan, evaluation.calibration, evaluation.test, evaluation.by_class)
    manifest.save(folder)
    seen = {content for example in index.split("train") for content in example.marks()}
    write_trained_on(folder, seen | read_trained_on(job.inputs["build"]))
    Evidence.of(index, job.packs).save(folder)

    reloaded = Model(folder)
    measurements = [_checked(reloaded, graph, index.split("validation")[:PARITY_EXAMPLES], job.packs)]
    material = Material(index.split("validation"), index.split("test"), job.packs)
    for name in export.portable:
        measurements.append(write_bundle(name, reloaded, material, folder / name))
        progress.note(one_line(measurements[-1]))
    formats = describe_formats(measurements, task.headline)
    write_card(folder, manifest, describe_signatures(folder), [images_table(index), formats])
    for name in export.portable:
        shutil.copy(folder / CARD, folder / name)
    return Summary([formats])


def _checked(model: Model, graph: ServingGraph, examples: Sequence[Example], packs: Packs) -> Measurement:
    gap = _largest_gap(model, graph, examples, packs)
    if not gap <= PARITY:
        raise ConvpipeError(
            f"The export's answers differ from the trained model's by {gap:.2g} (allowed: {PARITY}), so it was "
            "not kept. This is a fault in convpipe; please report it with your config."
        )
    progress.note(
        f"reloaded, it agrees with the trained model to {gap:.0e} on {counted(len(examples), graph.kind.name)}"
    )
    files = [model.path / "saved_model.pb", *(model.path / "variables").iterdir()]
    canvas, size = np.zeros((1, *graph.kind.shape), np.float32), np.array([graph.kind.shape[:2]], np.int32)
    seconds = latency(lambda: model.graph.answer(canvas, size))
    metrics = {name: model.manifest.metrics[name] for name in model.task.headline}
    return Measurement("saved_model", sum(path.stat().st_size for path in files), seconds, gap, metrics)


def _largest_gap(model: Model, graph: ServingGraph, examples: Sequence[Example], packs: Packs) -> float:
    """Between the reloaded export, given files, and the plain Keras model, given their pixels."""
    serve = model.graph.signatures["serving_default"]
    served, canvases, sizes = [], [], []
    for example in examples:
        values, arguments = graph.kind.request(packs.original(example.record))
        if values is None:
            return float("inf")
        served += rows(serve(**arguments))
        canvases.append(graph.fit(values[None]))
        sizes.append(values.shape[:2])
    plain, expected, step = graph.method.network(graph.model, lambda model: model), [], graph.kind.batch_size
    for part in (slice(start, start + step) for start in range(0, len(sizes), step)):
        # With one more, so that it is never a batch of one; see `fusion.fused`.
        outputs = tf.nest.map_structure(
            lambda x: x[:-1], plain(tf.concat([*canvases[part], canvases[part][0]], axis=0))
        )
        expected += rows(graph.method.answer(outputs, tf.constant(sizes[part]), graph.calibration))
    return float(np.max([model.task.disagreement(*pair) for pair in zip(served, expected, strict=True)]))
