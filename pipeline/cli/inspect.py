from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Annotated

import typer

from convpipe.components.errors import InputError
from convpipe.components.export.evidence import Evidence
from convpipe.components.inference.inputs import open_all
from convpipe.components.inference.manifest import load_keras_model
from convpipe.components.inference.model import Model
from convpipe.components.modalities.images import Images
from convpipe.components.models import ARCHITECTURES, canonical_name, create
from convpipe.components.report.page import Page
from convpipe.components.terminal.options import JsonOption, WorkspaceOption
from convpipe.components.terminal.output import print_facts, print_json
from convpipe.pipeline.runs import new_run_id
from convpipe.pipeline.workspace import Workspace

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
    export, stored = (None, create(model, weights="imagenet")) if is_name else (Model(model), None)

    from convpipe.components.report.inspection import InspectedModel
    from convpipe.components.report.inspection import inspect as look

    if export:
        stored, network = (
            load_keras_model(export.path),
            export.task.network(export.spec),
        )
        modality = replace(
            network.modality, size=stored.input.shape[1:-1]
        )  # a sliding window's network takes one window
        subject = InspectedModel(
            stored, export.spec.backbone, modality, export.classes if network.gives_logits else None, network.preprocess
        )
    else:
        assert stored is not None
        subject = InspectedModel(
            stored, canonical_name(model), Images(stored.input.shape[1:3]), [f"ImageNet class {n}" for n in range(1000)]
        )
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
    Page(image.name, f"Inside {model}", {}, {title: one for title, one in sections.items() if one}, hint).write(report)
    (print_json if as_json else print_facts)({"report": str(report)})
