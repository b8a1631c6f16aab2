from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Annotated

import typer

from components.errors import InputError
from components.inputs.photos import Images
from components.models import ARCHITECTURES, canonical_name, create
from components.report.page import Page
from components.serving.evidence import Evidence
from components.serving.inputs import open_all
from components.serving.manifest import KERAS_FILE
from components.serving.model import Model
from pipeline.cli.options import JsonOption, WorkspaceOption, print_facts, print_json
from pipeline.runs import new_run_id
from pipeline.workspace import Workspace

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
    export, network = (None, create(model, weights="imagenet")) if is_name else (Model(model), None)
    import keras

    from components.serving.inspection import Subject
    from components.serving.inspection import inspect as look

    if export:
        network, method = keras.saving.load_model(export.path / KERAS_FILE, compile=False), export.method
        kind = replace(method.kind, size=network.input.shape[1:-1])  # a sliding window's network takes one window
        subject = Subject(network, kind, export.classes if method.gives_logits else None, method.preprocessed)
    else:
        assert network is not None
        subject = Subject(network, Images(network.input.shape[1:3]), [f"ImageNet class {n}" for n in range(1000)])
    values = next(open_all(image, subject.kind)).values()
    with Workspace.open(workspace or Workspace.around(Path(model))) as place:
        if data:
            names = subject.kind.files_in(data)
            opened = open_all([data / name for name in names[:: len(names) // MOST_SEARCHED + 1]], subject.kind)
            others = (found for one in islice(opened, MOST_SEARCHED) if (found := one.attempt()[0]) is not None)
        else:
            ids = export.trained_on() | Evidence.load(export.path).held_out() if export else set()
            records = sorted(place.packs.find(ids).items())[:MOST_SEARCHED]
            others = (subject.kind.decode(place.packs.original(record)) for _, record in records)
        sections = look(subject, values, others)
        if not output:
            place.create()
    report = (output or place.root / "inspections" / f"{new_run_id()}.html").absolute()
    hint = None if sections.get("What excites a unit") else "Give --data DIR to see the patches that excite its units."
    Page(image.name, f"Inside {model}", {}, {title: one for title, one in sections.items() if one}, hint).write(report)
    (print_json if as_json else print_facts)({"report": str(report)})
