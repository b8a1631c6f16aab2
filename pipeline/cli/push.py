from typing import Annotated

import typer

from convpipe.components.terminal.options import JsonOption, SetOption, WorkspaceOption
from convpipe.pipeline import api
from convpipe.pipeline.cli.run import print_outcome
from convpipe.pipeline.config import parse_overrides


def push(
    run: Annotated[str, typer.Argument(metavar="RUN", help="A run's id, or its last characters.")],
    assignments: SetOption = None,
    workspace: WorkspaceOption = None,
    as_json: JsonOption = False,
) -> None:
    """Send an earlier run's model through the gate. Nothing is trained."""
    print_outcome(lambda: api.push(run, parse_overrides(assignments or []), workspace), as_json)
