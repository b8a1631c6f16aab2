"""Write the SavedModel, and prove that it predicts as the trained model does."""

import shutil

import keras

from convpipe.components.data.examples import content_id
from convpipe.components.export.card import CARD, write_card
from convpipe.components.export.evidence import Evidence
from convpipe.components.export.graph import ServingGraph
from convpipe.components.export.measurement import describe_formats, one_line
from convpipe.components.export.portable import HeldOutData, write_portable
from convpipe.components.export.saved_model import check_saved_model
from convpipe.components.export.settings import ExportSettings
from convpipe.components.export.signatures import describe_signatures
from convpipe.components.files import read_json
from convpipe.components.inference.manifest import KERAS_FILE, SAVED_MODEL, Manifest, read_trained_on, write_trained_on
from convpipe.components.inference.model import Model
from convpipe.components.report.data import images_table
from convpipe.components.stages.job import Job, Summary
from convpipe.components.stages.stored import EVALUATION, Evaluation, load_spec, load_unseen_index
from convpipe.components.tasks import task_named
from convpipe.components.terminal import progress
from convpipe.components.terminal.progress import counted

PARITY_EXAMPLES = 8


def run(job: Job, export: ExportSettings) -> Summary:
    index, spec = load_unseen_index(job), load_spec(job)
    evaluation = read_json(job.inputs["evaluate"] / EVALUATION, Evaluation)
    task, folder = task_named(spec.task), job.output / SAVED_MODEL
    model = keras.saving.load_model(job.inputs["train"] / KERAS_FILE, compile=False)
    graph = ServingGraph(model, spec, evaluation.calibration)
    graph.write(folder)
    shutil.copy(job.inputs["train"] / KERAS_FILE, folder / KERAS_FILE)
    weights = content_id(b"".join(array.tobytes() for array in model.get_weights()))
    manifest = Manifest(f"{job.key}-{weights}", spec, evaluation.calibration, evaluation.test, evaluation.by_class)
    manifest.save(folder)
    seen = {content for example in index.split("train") for content in example.marks()}
    write_trained_on(folder, seen | read_trained_on(job.inputs["build"]))
    Evidence.of(index, job.packs).save(folder)

    reloaded = Model(folder)
    some = index.split("validation")[:PARITY_EXAMPLES]
    measurements = [check_saved_model(reloaded, graph, some, job.packs)]
    basis = counted(len(some), graph.modality.name)
    progress.note(f"reloaded, it agrees with the trained model to {measurements[0].gap:.0e} on {basis}")
    held_out = HeldOutData(index.split("validation"), index.split("test"), job.packs)
    for name in export.portable:
        measurements.append(write_portable(name, reloaded, held_out, folder / name))
        progress.note(one_line(measurements[-1]))
    formats = describe_formats(measurements, task.evaluator.metrics.headline)
    write_card(folder, manifest, describe_signatures(folder), [images_table(index), formats])
    for name in export.portable:
        shutil.copy(folder / CARD, folder / name)
    return Summary([formats])
