"""Write the SavedModel, and prove that it answers as the trained model does."""

import shutil
from collections.abc import Sequence
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

from components import progress
from components.data.examples import Example, Index
from components.data.packs import Packs
from components.errors import ConvpipeError
from components.figures.blocks import table
from components.files import read_json
from components.ops import images
from components.serving.graph import ServingGraph
from components.serving.manifest import KERAS_FILE, SAVED_MODEL, TRAINED_ON, Manifest
from components.serving.settings import ExportSettings
from components.stages.job import Job, Summary
from components.tasks import task_named
from components.tasks.method import rows
from components.tasks.task import Evaluation, Plan, Task

PARITY_EXAMPLES = 8
TOLERANCE = 1e-3


def run(job: Job, export: ExportSettings) -> Summary:
    index, plan = Index.load(job.inputs["validate"]), read_json(job.inputs["build"] / "plan.json", Plan)
    evaluation = read_json(job.inputs["evaluate"] / "evaluation.json", Evaluation)
    task, folder = task_named(plan.task), job.output / SAVED_MODEL
    model = keras.saving.load_model(job.inputs["train"] / "model.keras", compile=False)
    graph = ServingGraph(model, task.method(plan), evaluation.calibration)
    graph.write(folder)
    shutil.copy(job.inputs["train"] / "model.keras", folder / KERAS_FILE)
    Manifest(job.key, plan, evaluation.calibration, evaluation.test).save(folder)
    seen = (content for example in index.split("train") for content in (example.record.id, *example.copies))
    (folder / TRAINED_ON).write_text("".join(f"{content}\n" for content in seen))

    examples = index.split("validation")[:PARITY_EXAMPLES]
    gap = largest_gap(folder, graph, task, examples, job.packs)
    if not gap <= TOLERANCE:
        raise ConvpipeError(
            f"The export's answers differ from the trained model's by {gap:.2g} (allowed: {TOLERANCE}), so it was "
            "not kept. This is a fault in convpipe; please report it with your config."
        )
    parity = f"reloaded, it agrees with the trained model to {gap:.0e} on {progress.counted(len(examples), 'image')}"
    progress.note(parity)
    size = sum(path.stat().st_size for path in folder.rglob("*") if path.is_file() and path.name != KERAS_FILE)
    facts = [["formats", ", ".join(export.formats)], ["size", f"{size / 2**20:.1f} MiB"], ["check", parity]]
    return Summary([table("Export", [], facts)])


def largest_gap(folder: Path, graph: ServingGraph, task: Task, examples: Sequence[Example], packs: Packs) -> float:
    """Between the reloaded export, given files, and the plain Keras model, given Pillow's pixels."""
    serve = tf.saved_model.load(str(folder)).signatures["serving_default"]
    served, canvases, sizes = [], [], []
    for example in examples:
        data = packs.original(example.record)
        picture = images.decode(data)
        try:
            served += rows(serve(image_bytes=tf.constant([data])))
        except tf.errors.InvalidArgumentError:  # a format that the graph refuses
            served += rows(serve(image_bytes=tf.constant([images.encode(picture)])))
        canvases.append(graph.fit(np.asarray(picture)[None]))
        sizes.append((picture.height, picture.width))
    outputs = graph.model(tf.concat(canvases, axis=0), training=False)
    expected = rows(graph.method.answer(outputs, tf.constant(sizes), graph.calibration))
    return float(np.max([task.disagreement(*pair) for pair in zip(served, expected, strict=True)]))
