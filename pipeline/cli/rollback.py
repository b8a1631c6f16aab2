from pathlib import Path
from typing import Annotated

import typer

from convpipe.components.registry.folder import ServingFolder
from convpipe.components.terminal.options import JsonOption, WorkspaceOption
from convpipe.components.terminal.output import print_json
from convpipe.components.terminal.progress import printable
from convpipe.pipeline.config import load_config
from convpipe.pipeline.freeze import serving_folder
from convpipe.pipeline.workspace import Workspace


def rollback(
    target: Annotated[Path, typer.Argument(metavar="DIR", help="A serving folder, or the config that pushes to it.")],
    to: Annotated[int | None, typer.Option(min=1, metavar="VERSION", help="Default: the model before.")] = None,
    workspace: WorkspaceOption = None,
    as_json: JsonOption = False,
) -> None:
    """Serve an earlier model again, under a new number. What came after it is not pushed again."""
    path = serving_folder(load_config(target), Workspace.open(workspace)) if target.is_file() else target.absolute()
    event = ServingFolder(path).roll_back(to)
    if as_json:
        print_json({"pushed": str(path / str(event.version)), "version": event.version, "restores": event.restores})
    else:
        print(printable(f"{path}: version {event.version} now serves the model of version {event.restores}."))
