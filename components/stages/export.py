"""Write the SavedModel, and prove that it answers as the trained model does."""

import shutil
from collections.abc import Sequence
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
from PIL import Image

from components import progress
from components.data.examples import Example, Index, content_id
from components.data.packs import Packs
from components.errors import ConvpipeError
from components.figures.blocks import table
from components.files import read_json
from components.ops import graph_decoding, images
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
    weights = content_id(b"".join(array.tobytes() for array in model.get_weights()))
    Manifest(f"{job.key}-{weights}", plan, evaluation.calibration, evaluation.test).save(folder)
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
    """Between the reloaded export, given files, and the plain Keras model, given their pixels."""
    serve = tf.saved_model.load(str(folder)).signatures["serving_default"]
    decode = tf.function(graph_decoding.decode, input_signature=[tf.TensorSpec([], tf.string)], autograph=False)
    served, canvases, sizes = [], [], []
    for example in examples:
        data = packs.original(example.record)
        picture = np.asarray(images.decode(data))
        try:
            pixels = decode(data).numpy()
        except tf.errors.InvalidArgumentError:  # a format that the graph refuses
            data, pixels = images.encode(Image.fromarray(picture)), picture
        # The decoders round CMYK differently, so they are compared apart from the network.
        if pixels.shape != picture.shape or (np.maximum(pixels, picture) - np.minimum(pixels, picture)).mean() > 1:
            return float("inf")
        served += rows(serve(image_bytes=tf.constant([data])))
        canvases.append(graph.fit(pixels[None]))
        sizes.append(pixels.shape[:2])
    outputs = graph.model(tf.concat(canvases, axis=0), training=False)
    expected = rows(graph.method.answer(outputs, tf.constant(sizes), graph.calibration))
    return float(np.max([task.disagreement(*pair) for pair in zip(served, expected, strict=True)]))
