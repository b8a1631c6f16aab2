from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer

from components.data.examples import Index
from components.models import canonical_name, create, is_architecture
from components.runtime import start_tensorflow
from components.serving.manifest import KERAS_FILE, MANIFEST, Manifest, find_export, versions
from components.tasks import task_named
from pipeline.cli.options import JsonOption, SetOption, WorkspaceOption, print_json, print_rows
from pipeline.config import load_config, parse_overrides
from pipeline.freeze import freeze
from pipeline.runner import run_stage
from pipeline.stages import stages_until
from pipeline.workspace import Workspace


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
        import keras

        model = keras.saving.load_model(find_export(path) / KERAS_FILE, compile=False)
    elif is_data and not (path.is_dir() and is_architecture(canonical_name(target))):
        model = _of_config(target, parse_overrides(assignments or []), workspace)
    else:
        model = create(target, classes, size, auxiliary=True)
    from components.models.summary import summarise

    rows = summarise(model)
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


def _of_config(target: str, overrides: dict[str, Any], workspace: Path | None) -> Any:
    """The classes and the defaults follow from the data, so that is read. No weights are."""
    config = load_config(target, overrides)
    with Workspace.open(workspace) as place:
        run = freeze(config, place)
        for stage in stages_until("validate"):
            run_stage(stage, run, place)
        index, task = (
            Index.load(run.artifact("validate", place)),
            task_named(str(run.config.task)),
        )
        start_tensorflow()
        from components.tasks.start import first_plan

        parent = Manifest.load(Path(run.parent)).plan if run.parent else None
        plan = first_plan(task, run.config.model, run.config.preprocess, parent, index, place.packs, run.device)
    return task.method(plan).build(task.method(plan).blueprint(run.config.model, "none"))
