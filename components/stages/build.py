"""Store the initial model, with the spec that it was made from."""

from dataclasses import replace
from pathlib import Path
from textwrap import shorten

import keras
import numpy as np

from convpipe.components.data.examples import Example, Finding, Index
from convpipe.components.data.secrets import with_marks_replaced
from convpipe.components.data.storage.packs import Packs
from convpipe.components.errors import InputError
from convpipe.components.figures.blocks import Block, PictureGrid, picture, table
from convpipe.components.figures.drawing import side_by_side
from convpipe.components.files import write_json
from convpipe.components.inference.manifest import (
    KERAS_FILE,
    Manifest,
    load_keras_model,
)
from convpipe.components.inference.training_data import TrainingData
from convpipe.components.models import FIXED, architecture_named
from convpipe.components.models.settings import SERVING, ModelSettings
from convpipe.components.models.summary import summarise
from convpipe.components.report.findings import describe_findings, print_findings
from convpipe.components.stages.job import Job, Summary
from convpipe.components.stages.stored import ANCESTRY, MODEL_SPEC, Ancestry
from convpipe.components.tasks import task_named
from convpipe.components.tasks.base.network import Network
from convpipe.components.tasks.base.spec import ModelSpec
from convpipe.components.tasks.base.task import Task
from convpipe.components.tasks.resolve import build_model, resolve_spec
from convpipe.components.tasks.trials import NetworkTrials
from convpipe.components.tasks.warm_start import inherit
from convpipe.components.terminal import progress
from convpipe.components.transforms.filters import STEPS, Filters

PREVIEWS = 6
ServedModel = tuple[str, tuple[int, ...]]  # its network and input size
ORIGINS = {
    "imagenet": "pretrained weights",
    "none": "random weights",
    "file": "weights from a file",
    FIXED: "fixed filters",
}


def run(
    job: Job,
    task: Task,
    seed: int,
    device: str,
    model: ModelSettings,
    preprocess: Filters | None,
    has_minutes: bool,
    served_model: ServedModel | None,
) -> Summary:
    index = Index.load(job.inputs["validate"])
    parent, ancestry = _parent(job, job.parent, index.examples) if job.parent else (None, Ancestry())
    # A cross-validated parent has trained only its head, on all of its images. That is left behind, and so is its past.
    keeps_head = not (job.parent and Manifest.load(job.parent).cross_validated)
    ancestry = ancestry if keeps_head else Ancestry()

    def spec_for(settings: ModelSettings) -> ModelSpec:
        return resolve_spec(task, settings, preprocess, parent, index, job.packs, device)

    served = ModelSettings(name=served_model[0], input_size=served_model[1]) if served_model else None
    trials = NetworkTrials(task, spec_for, job.packs, job.features, served, has_minutes)
    if not parent:
        model = task.models.choose(
            model.model_copy(update={"weights": None}) if model.weights == SERVING else model,
            index.split("train"),
            trials,
        )
    spec = spec_for(model) if keeps_head else replace(spec_for(model), inherited=[], continues=False)
    size = " x ".join(map(str, spec.input_size))
    start = "the weights of an earlier export" if parent else ORIGINS[spec.weights]
    progress.note(f"{spec.title}, {start}, input {size}")

    if parent and (parent.preprocess or spec.preprocess):
        theirs, ours = (", ".join(map(STEPS.name_of, one.preprocess)) or "none" for one in (parent, spec))
        progress.note(f"filters: {ours}; that export's: {theirs}")
    findings = task.models.findings(spec, index.split("train")) + _held_out_but_seen(
        task, index, set(ancestry.trained_on)
    )
    print_findings(findings)

    keras.utils.set_random_seed(seed)
    network = task.network(spec)
    built = build_model(network, model, "none" if parent else model.weights_file or spec.weights)
    if parent and job.parent:
        inherit(network, built, parent, load_keras_model(job.parent), keeps_head)
    built.save(job.output / KERAS_FILE)
    write_json(job.output / MODEL_SPEC, spec, indent=2)
    write_json(job.output / ANCESTRY, ancestry)

    facts = [["model", spec.title], ["start", start], ["input", size], ["weights", built.count_params()]]
    if spec.weights == "imagenet" and (source := architecture_named(spec.backbone).pretrained):
        facts.append(["source", f"{source.file.source} ({source.licence})"])
    layers = [
        [row.name, row.kind, " x ".join(map(str, row.output)), row.parameters, row.multiply_adds]
        for row in summarise(built, spec.backbone)
    ]
    header = ["layer", "kind", "output", "parameters", "multiply-adds"]
    facts += [[name.replace("_", " "), shorten(str(value), 200)] for name, value in spec.details]
    blocks: list[Block] = [
        table("Model", [], facts),
        table("How it was chosen", [], trials.notes),
        *_filtered(network, index.split("train"), job.packs),
    ]
    blocks += [*describe_findings(findings), table("Layers", header, layers, folded=True)]
    return Summary(blocks, findings=findings)


def _parent(job: Job, export: Path, examples: list[Example]) -> tuple[ModelSpec, Ancestry]:
    manifest, seen = Manifest.load(export), TrainingData.of(export, examples, job.packs, job.secrets)
    marks, secret = seen.marks, manifest.secret and job.secrets.find(manifest.secret, export)
    if manifest.secret is None and task_named(manifest.spec.task).labels.has_identities:
        # Format 1 holds plain hashes of names among those of files, so all that may be one are blinded.
        secret = job.secrets.own()
        known = seen.pictures.by_id.keys() | {mark for example in examples for mark in example.marks()}
        marks = {mark if mark in known else secret.blind(mark) for mark in marks}
    ancestry = Ancestry(sorted(marks), seen.pictures, secret.id if secret else None)
    return with_marks_replaced(manifest.spec, seen.plain), ancestry


def _filtered(network: Network, examples: list[Example], packs: Packs) -> list[Block]:
    if not network.spec.preprocess:
        return []
    modality = network.modality
    before = np.stack([modality.on_canvas(modality.stored(packs, example.record)) for example in examples[:PREVIEWS]])
    after = np.asarray(network.preprocess(before.astype(np.float32))).round().astype(np.uint8)
    pictures = [picture(side_by_side(*map(modality.picture, pair))) for pair in zip(before, after, strict=True)]
    return [PictureGrid("What the network sees", pictures, ", ".join(map(STEPS.name_of, network.spec.preprocess)), 330)]


def _held_out_but_seen(task: Task, index: Index, seen: set[str]) -> list[Finding]:
    unseen = index.new_to(seen)
    for split in ("validation", "test"):
        if not task.labels.can_evaluate(unseen.split(split)):
            raise InputError(
                f"model.weights: that export has trained on every {split} image, so nothing could be measured. "
                "Keep the splits that it had, add new images, or start from other weights."
            )
    count = len(index.examples) - len(unseen.examples)
    message = f"The earlier export trained on {progress.counted(count, 'held-out image')}, which no figure includes."
    cause = "Images change splits when a small class is topped up, or when data.splits or data.split_seed change."
    return [Finding("leak", "", f"{message} {cause}", files=0)] if count else []
