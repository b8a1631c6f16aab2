"""Store the initial model, with the plan that it was made from."""

from textwrap import shorten

import keras

from components import progress
from components.data.examples import Index
from components.figures.blocks import table
from components.files import write_json
from components.models import ARCHITECTURES
from components.models.settings import ModelSettings
from components.report.findings import describe_findings, print_findings
from components.stages.job import Job, Summary
from components.tasks import task_named

ORIGINS = {"imagenet": "ImageNet weights", "none": "random weights", "file": "weights from a file"}


def run(job: Job, task: str, seed: int, device: str, model: ModelSettings) -> Summary:
    index, kind = Index.load(job.inputs["validate"]), task_named(task)
    plan = kind.plan(model, index.split("train"), index.classes, device)
    name = plan.name if plan.name == plan.backbone else f"{plan.name} on {plan.backbone}"
    size = "{} high, {} wide".format(*plan.input_size)
    progress.note(f"{name}, {ORIGINS[plan.weights]}, input {size}")

    findings = kind.cautions(plan, index.split("train"))
    print_findings(findings)

    keras.utils.set_random_seed(seed)
    network = kind.method(plan).build(model.weights_file or plan.weights)
    network.save(job.output / "model.keras")
    write_json(job.output / "plan.json", plan, indent=2)

    facts = [["model", name], ["start", ORIGINS[plan.weights]], ["input", size], ["weights", network.count_params()]]
    if plan.weights == "imagenet" and (source := ARCHITECTURES[plan.backbone].pretrained):
        facts.append(["source", f"{source.repository} ({source.licence})"])
    layers = [
        [layer.name, type(layer).__name__, " x ".join(map(str, layer.output.shape[1:])), layer.count_params()]
        for layer in network.layers
    ]
    header = ["layer", "kind", "output", "weights"]
    facts += [[name.replace("_", " "), shorten(str(value), 200)] for name, value in plan.details.items()]
    blocks = [table("Model", [], facts), *describe_findings(findings), table("Layers", header, layers, folded=True)]
    return Summary(blocks, findings=findings)
