from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer

from convpipe.components.files import read_json
from convpipe.components.inference.manifest import (
    MANIFEST,
    Manifest,
    find_export,
    load_keras_model,
    versions,
)
from convpipe.components.models import canonical_name, create, is_architecture
from convpipe.components.runtime.startup import start_tensorflow
from convpipe.components.stages.stored import MODEL_SPEC
from convpipe.components.tasks.base.spec import ModelSpec
from convpipe.components.terminal.options import JsonOption, SetOption, WorkspaceOption
from convpipe.components.terminal.output import print_json, print_rows
from convpipe.pipeline.config import load_config, parse_overrides
from convpipe.pipeline.freeze import freeze
from convpipe.pipeline.runner import run_stage
from convpipe.pipeline.stages import stages_until
from convpipe.pipeline.workspace import Workspace


def summary(
    target: Annotated[str, typer.Argument(metavar="MODEL_OR_CONFIG", help="A model's name, an export or a config.")],
    classes: Annotated[int, typer.Option(min=1, max=10**6, metavar="N", help="For a name.")] = 1000,
    size: Annotated[int | None, typer.Option("--input-size", min=1, max=4096, metavar="N", help="For a name.")] = None,
    assignments: SetOption = None,
    workspace: WorkspaceOption = None,
    as_json: JsonOption = False,
) -> None:
    """List a model's layers, each with its output shape, parameters, multiply-adds and receptive field."""
    path = Path(target)
    is_data = path.exists() or path.suffix.lower() in (".yaml", ".yml") or target.startswith(("sample:", "tfds:"))
    if (path / MANIFEST).exists() or any((one / MANIFEST).exists() for one in versions(path).values()):
        start_tensorflow()

        export = find_export(path)
        model, backbone = (
            load_keras_model(export),
            Manifest.load(export).spec.backbone,
        )
    elif is_data and not (path.is_dir() and is_architecture(canonical_name(target))):
        model, backbone = _of_config(target, parse_overrides(assignments or []), workspace)
    else:
        model, backbone = create(target, classes, size, auxiliary=True), canonical_name(target)
    from convpipe.components.models.summary import summarise

    rows = summarise(model, backbone)
    totals = {name: sum(getattr(row, name) for row in rows) for name in ("parameters", "multiply_adds")}
    if as_json:
        print_json({"model": model.name, "input": rows[0].output, **totals, "layers": list(map(asdict, rows))})
        return
    lines = [
        [
            row.name,
            row.kind,
            str(row.block or "head"),
            _by(row.output),
            f"{row.parameters:,}",
            f"{row.multiply_adds:,}",
            _by(row.receptive_field),
        ]
        for row in rows
    ]
    header = ["layer", "kind", "block", "output", "parameters", "multiply-adds", "receptive field"]
    print_rows([header, *lines, ["total", "", "", "", *(f"{total:,}" for total in totals.values())]])


def _by(sides: list[int] | None) -> str:
    return " x ".join(map(str, sides)) if sides else "all"


def _of_config(target: str, overrides: dict[str, Any], workspace: Path | None) -> tuple[Any, str]:
    """The classes, the defaults and perhaps the network follow from the data, so the stages up to `build` run."""
    config = load_config(target, overrides)
    with Workspace.open(workspace) as place:
        run = freeze(config, place)
        for stage in stages_until("build"):
            run_stage(stage, run, place)
        built = run.artifact("build", place)
        start_tensorflow()
        return load_keras_model(built), read_json(built / MODEL_SPEC, ModelSpec).backbone
