from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import numpy as np
import typer

from convpipe.components.errors import InputError
from convpipe.components.export.evidence import Evidence
from convpipe.components.inference.engines import TENSORFLOW
from convpipe.components.inference.inputs import open_all
from convpipe.components.inference.manifest import load_keras_model
from convpipe.components.inference.model import Model
from convpipe.components.modalities.images import Images
from convpipe.components.models import ARCHITECTURES, canonical_name, create
from convpipe.components.models.imagenet_classes import class_names
from convpipe.components.report.page import Page
from convpipe.components.runtime.startup import start_tensorflow
from convpipe.components.terminal.options import JsonOption, WorkspaceOption
from convpipe.components.terminal.output import print_facts, print_json
from convpipe.pipeline.runs import new_run_id
from convpipe.pipeline.workspace import Workspace

if TYPE_CHECKING:
    from convpipe.components.report.inspection import InspectedModel

MOST_SEARCHED = 500


def inspect(
    model: Annotated[str, typer.Argument(metavar="MODEL", help="An export, or the name of a pretrained model.")],
    image: Annotated[Path, typer.Argument(metavar="IMAGE")],
    data: Annotated[
        Path | None, typer.Option(metavar="DIR", help="To take the patches from. Default: the model's own data.")
    ] = None,
    output: Annotated[Path | None, typer.Option("--output", "-o", metavar="FILE.html")] = None,
    workspace: WorkspaceOption = None,
    as_json: JsonOption = False,
) -> None:
    """Write a page with a model's filters, feature maps, most exciting patches and Grad-CAM for one input."""
    if output and (output.suffix.lower() != ".html" or output.is_dir()):
        raise InputError(f"--output {output}: give the name of an .html file.")
    if data and not data.is_dir():
        raise InputError(f"--data {data}: it is not a folder. Give a folder of inputs.")
    is_name = not Path(model).exists() and canonical_name(model) in ARCHITECTURES
    export = None if is_name else Model(model, TENSORFLOW)
    start_tensorflow()
    subject = _of_export(export) if export else _of_architecture(canonical_name(model))

    from convpipe.components.report.inspection import inspect as look

    values = next(open_all(image, subject.modality)).values()
    with Workspace.open(workspace or Workspace.around(Path(model))) as place:
        if data:
            names = subject.modality.files_in(data)
            items = open_all([data / name for name in names[:: len(names) // MOST_SEARCHED + 1]], subject.modality)
            others = (found for one in islice(items, MOST_SEARCHED) if (found := one.attempt()[0]) is not None)
        else:
            ids = export.trained_on() | Evidence.load(export.path).held_out() if export else set()
            records = sorted(place.packs.find(ids).items())[:MOST_SEARCHED]
            others = (subject.modality.original(place.packs, record) for _, record in records)
        sections = look(subject, values, others)
        if not output:
            place.create()
    report = (output or place.root / "inspections" / f"{new_run_id()}.html").absolute()
    hint = None if sections.get("What excites a unit") else "Give --data DIR to see the patches that excite its units."
    Page(image.name, f"Inside {model}", {title: one for title, one in sections.items() if one}, warning=hint).write(
        report
    )
    (print_json if as_json else print_facts)({"report": str(report)})


def _of_export(export: Model) -> "InspectedModel":
    from convpipe.components.report.inspection import InspectedModel

    def best(values: np.ndarray, count: int) -> list[tuple[str, float]]:
        return [(one["label"], one["score"]) for one in export.predict(values, top=count)[0]["top"]]

    stored, network = load_keras_model(export.path), export.task.network(export.spec)
    modality = replace(network.modality, size=stored.input.shape[1:-1])  # a sliding window's network takes one window
    classes = export.classes if network.gives_logits else None
    return InspectedModel(stored, export.spec.backbone, modality, classes, best, network.preprocess)


def _of_architecture(name: str) -> "InspectedModel":
    from scipy.special import softmax

    from convpipe.components.report.inspection import InspectedModel

    stored = create(name, weights="imagenet")
    modality = Images(stored.input.shape[1:3])
    try:
        classes = class_names()
    except InputError:  # the names are a download of their own
        classes = [f"ImageNet class {number}" for number in range(1000)]

    def best(values: np.ndarray, count: int) -> list[tuple[str, float]]:
        outputs = stored(np.stack([modality.resized(values)] * 2))  # never a lone one; see `fusion.fused`
        scores = softmax((outputs[0] if isinstance(outputs, list) else outputs)[0].numpy())
        return [(classes[number], float(scores[number])) for number in np.argsort(-scores)[:count]]

    has_classes = (source := ARCHITECTURES[name].pretrained) and source.classifier
    return InspectedModel(stored, name, modality, classes if has_classes else None, best)
