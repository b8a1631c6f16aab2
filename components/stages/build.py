"""Store the initial model, with the plan that it was made from."""

from textwrap import shorten

import keras
import numpy as np

from components import progress
from components.data.examples import Example, Finding, Index
from components.data.packs import Packs
from components.errors import InputError
from components.figures.blocks import Block, Gallery, picture, table
from components.figures.drawing import side_by_side
from components.files import write_json
from components.models import FIXED, architecture_named
from components.models.settings import ModelSettings
from components.models.summary import summarise
from components.report.findings import describe_findings, print_findings
from components.serving.manifest import KERAS_FILE, Manifest, read_trained_on, write_trained_on
from components.stages.job import PLAN, Job, Summary
from components.tasks import task_named
from components.tasks.method import Method
from components.tasks.start import first_plan, inherit
from components.tasks.task import Task
from components.transforms.filters import STEPS, Filters

PREVIEWS = 6
ORIGINS = {
    "imagenet": "ImageNet weights",
    "none": "random weights",
    "file": "weights from a file",
    FIXED: "fixed filters",
}


def run(job: Job, task: str, seed: int, device: str, model: ModelSettings, preprocess: Filters) -> Summary:
    index, kind = Index.load(job.inputs["validate"]), task_named(task)
    parent = Manifest.load(job.parent).plan if job.parent else None
    plan = first_plan(kind, model, preprocess, parent, index, job.packs, device)
    size = " x ".join(map(str, plan.input_size))
    start = "the weights of an earlier export" if parent else ORIGINS[plan.weights]
    progress.note(f"{plan.title}, {start}, input {size}")

    if parent and parent.preprocess != plan.preprocess:
        theirs = ", ".join(map(STEPS.name_of, parent.preprocess)) or "no filters"
        progress.note(f"that export saw its images through {theirs}; to carry on so, give the same `preprocess`")
    seen = read_trained_on(job.parent) if job.parent else set()
    findings = kind.cautions(plan, index.split("train")) + _held_out_but_seen(kind, index, seen)
    print_findings(findings)

    keras.utils.set_random_seed(seed)
    method = kind.method(plan)
    network = method.build(method.blueprint(model, "none" if parent else model.weights_file or plan.weights))
    if parent and job.parent:
        weights = keras.saving.load_model(job.parent / KERAS_FILE, compile=False)
        inherit(method, network, task_named(parent.task).method(parent), weights)
    network.save(job.output / KERAS_FILE)
    write_json(job.output / PLAN, plan, indent=2)
    write_trained_on(job.output, seen)

    facts = [["model", plan.title], ["start", start], ["input", size], ["weights", network.count_params()]]
    if plan.weights == "imagenet" and (source := architecture_named(plan.backbone).pretrained):
        facts.append(["source", f"{source.repository} ({source.licence})"])
    layers = [
        [row.name, row.kind, " x ".join(map(str, row.output)), row.parameters, row.multiply_adds]
        for row in summarise(network)
    ]
    header = ["layer", "kind", "output", "parameters", "multiply-adds"]
    facts += [[name.replace("_", " "), shorten(str(value), 200)] for name, value in plan.details.items()]
    blocks: list[Block] = [table("Model", [], facts), *_filtered(method, index.split("train"), job.packs)]
    blocks += [*describe_findings(findings), table("Layers", header, layers, folded=True)]
    return Summary(blocks, findings=findings)


def _filtered(method: Method, examples: list[Example], packs: Packs) -> list[Block]:
    if not method.plan.preprocess:
        return []
    kind = method.kind
    before = np.stack([kind.on_canvas(kind.stored(packs, example.record)) for example in examples[:PREVIEWS]])
    after = np.asarray(method.preprocessed(before.astype(np.float32))).round().astype(np.uint8)
    pictures = [picture(side_by_side(*map(kind.picture, pair))) for pair in zip(before, after, strict=True)]
    return [Gallery("What the network sees", pictures, ", ".join(map(STEPS.name_of, method.plan.preprocess)), 330)]


def _held_out_but_seen(task: Task, index: Index, seen: set[str]) -> list[Finding]:
    unseen = index.new_to(seen)
    for split in ("validation", "test"):
        if not task.can_judge(unseen.split(split)):
            raise InputError(
                f"model.weights: that export has trained on every {split} image, so nothing could be measured. "
                "Keep the splits that it had, add new images, or start from other weights."
            )
    count = len(index.examples) - len(unseen.examples)
    message = f"The earlier export trained on {progress.counted(count, 'held-out image')}, which no figure includes."
    return [Finding("leak", "", f"{message} Keep data.splits and data.split_seed as they were.")] * bool(count)
