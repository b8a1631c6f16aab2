from pathlib import Path
from typing import Annotated

import typer

from convpipe.components.data.writers import WRITERS
from convpipe.components.terminal.options import DataArgument, JsonOption, SetOption, WorkspaceOption
from convpipe.components.terminal.output import print_facts, print_json
from convpipe.pipeline.config import load_config, parse_overrides
from convpipe.pipeline.data_conversion import convert_data
from convpipe.pipeline.workspace import Workspace


def convert(
    data: DataArgument,
    name: Annotated[str, typer.Option("--to", metavar="FORMAT", help=", ".join(WRITERS))],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="A new or empty folder.")],
    assignments: SetOption = None,
    workspace: WorkspaceOption = None,
    as_json: JsonOption = False,
) -> None:
    """Write data in another format, as `validate` reads it: cleaned, and with its splits."""
    with Workspace.open(workspace) as place:
        result = convert_data(
            load_config(data, parse_overrides(assignments or [])), name.lower(), output.absolute(), place
        )
    if as_json:
        print_json(
            {
                "path": str(output.absolute()),
                "format": name.lower(),
                "task": result.task,
                "data": result.data,
                "report": result.report,
            }
        )
    else:
        print()
        print_facts({"report": result.report, "folder": output.absolute()})
