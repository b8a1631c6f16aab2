from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer

from convpipe.components.inference.formats import FORMATS
from convpipe.components.terminal.options import JsonOption, ModelArgument, WorkspaceOption
from convpipe.components.terminal.output import print_facts, print_json
from convpipe.pipeline.conversion import convert
from convpipe.pipeline.workspace import Workspace


def export(
    model: ModelArgument,
    name: Annotated[str, typer.Option("--format", metavar="F", help=", ".join(FORMATS))],
    output: Annotated[Path | None, typer.Option("--output", "-o", metavar="DIR", help="Default: ./F")] = None,
    data: Annotated[
        str | None, typer.Option("--data", metavar="DATA", help="To measure on. Default: its own test split.")
    ] = None,
    workspace: WorkspaceOption = None,
    as_json: JsonOption = False,
) -> None:
    """Write an export for ONNX Runtime or LiteRT, checked against the SavedModel."""
    folder = (output or Path(name.lower())).absolute()
    with Workspace.open(workspace or Workspace.around(model)) as place:
        found = convert(model, name.lower(), folder, data, place)
    if as_json:
        print_json({"path": str(folder), **asdict(found)})
        return
    sizes = {"size": f"{found.bytes / 2**20:.1f} MiB", "latency": f"{1000 * found.seconds:.1f} ms"}
    metrics: dict[str, Any] = found.metrics or {"metrics": "not measured: give --data, or the --workspace that made it"}
    print_facts({**sizes, "gap": found.gap and f"{found.gap:.1e}", **metrics, "folder": folder})
