"""Write the SavedModel, and prove that it predicts as the trained model does."""

import shutil
from dataclasses import replace
from pathlib import Path

from convpipe.components.data.classes import identities_of
from convpipe.components.data.examples import Index, content_id, image_sizes
from convpipe.components.data.pictures import PICTURES, Pictures
from convpipe.components.data.secrets import with_marks_replaced
from convpipe.components.errors import InputError
from convpipe.components.export.card import write_card
from convpipe.components.export.evidence import Evidence, data_id
from convpipe.components.export.graph import ServingGraph
from convpipe.components.export.measurement import describe_formats, one_line
from convpipe.components.export.portable import HeldOutData, write_portable
from convpipe.components.export.saved_model import check_saved_model
from convpipe.components.export.settings import ExportSettings
from convpipe.components.export.signatures import describe_signatures
from convpipe.components.files import read_json, write_json
from convpipe.components.inference.engines import TENSORFLOW
from convpipe.components.inference.manifest import (
    CARD,
    FEATURES,
    KERAS_FILE,
    SAVED_MODEL,
    Manifest,
    load_keras_model,
    seal,
    write_trained_on,
)
from convpipe.components.inference.model import Model
from convpipe.components.inference.training_data import EXPORTED_PICTURES
from convpipe.components.report.data import images_table
from convpipe.components.stages.job import Job, Summary
from convpipe.components.stages.stored import (
    EVALUATION,
    Evaluation,
    load_ancestry,
    load_cross_validation,
    load_spec,
    load_unseen_index,
)
from convpipe.components.tasks import task_named
from convpipe.components.tasks.base.prediction import Calibration, unbatch
from convpipe.components.terminal import progress
from convpipe.components.terminal.progress import counted

PARITY_EXAMPLES = 8


def run(job: Job, export: ExportSettings) -> Summary:
    index, spec = load_unseen_index(job), load_spec(job)
    evaluation = read_json(job.inputs["evaluate"] / EVALUATION, Evaluation)
    task, folder = task_named(spec.task), job.output / SAVED_MODEL
    if export.portable and not all(step.is_portable for step in spec.preprocess):
        raise InputError("export.formats: with the filters of its warm start, a model is only a SavedModel.")
    model = load_keras_model(job.inputs["train"])
    graph = ServingGraph(model, spec, evaluation.calibration | evaluation.from_features)
    graph.write(folder)
    if evaluation.from_features:
        write_json(folder / FEATURES, evaluation.from_features, Calibration)
    shutil.copy(job.inputs["train"] / KERAS_FILE, folder / KERAS_FILE)
    weights = content_id(b"".join(array.tobytes() for array in model.get_weights()))
    manifest = Manifest(
        f"{job.key}-{weights}",
        spec,
        evaluation.calibration,
        evaluation.test,
        evaluation.by_class,
        profile=evaluation.profile,
    )
    if cross_validation := load_cross_validation(job):
        manifest = replace(manifest, cross_validated=cross_validation.splits)
    _write_records(job, manifest, index, graph, folder)

    reloaded = Model(folder, TENSORFLOW)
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
    seal(folder)
    return Summary([formats])


def _write_records(job: Job, manifest: Manifest, index: Index, graph: ServingGraph, folder: Path) -> None:
    """What the export says of itself and of its data, with every identity blinded."""
    ancestry, everything = load_ancestry(job), Index.load(job.inputs["validate"]).examples
    secret = job.secrets.require(ancestry.secret, job.parent or folder) if ancestry.secret else None
    identities = identities_of(everything)
    secret = secret or (job.secrets.own() if identities else None)
    blinded = {identity: secret.blind(identity) for identity in identities} if secret else {}

    with_marks_replaced(replace(manifest, secret=secret.id if secret else None), blinded).save(folder)
    trained = [example for example in index.examples if example.split in ("train", *manifest.cross_validated)]
    seen = {*ancestry.trained_on, *(mark for example in trained for mark in example.marks())}
    write_trained_on(folder, {blinded.get(mark, mark) for mark in seen})
    pictures = read_json(job.inputs["validate"] / PICTURES, Pictures)
    write_json(folder / EXPORTED_PICTURES, (ancestry.pictures | pictures).without_paths())
    evidence = Evidence.of(index, data_id(everything, pictures), job.packs)
    if manifest.cross_validated and (cross_validation := load_cross_validation(job)):
        outputs = unbatch(graph.postprocess(cross_validation.logits_of(trained), image_sizes(trained)))
        evidence = evidence.with_out_of_fold(trained, outputs, "test" in cross_validation.splits)
    with_marks_replaced(evidence, blinded).save(folder)
