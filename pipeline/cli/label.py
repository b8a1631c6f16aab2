from pathlib import Path
from typing import Annotated

import typer

from convpipe.components.data.writers import WRITERS
from convpipe.components.inference.model import Model, announced
from convpipe.components.terminal.options import JsonOption, ModelArgument, WorkspaceOption
from convpipe.components.terminal.output import print_facts, print_json
from convpipe.pipeline.labelling import label as labelling
from convpipe.pipeline.workspace import Workspace


def label(
    model: ModelArgument,
    inputs: Annotated[list[Path], typer.Argument(metavar="INPUT...", help="Images, folders of them, or videos.")],
    name: Annotated[str, typer.Option("--to", metavar="FORMAT", help=", ".join(WRITERS))],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="A new or empty folder.")],
    pick: Annotated[int | None, typer.Option(min=1, metavar="N", help="Only those most worth a label.")] = None,
    threshold: Annotated[
        float | None, typer.Option(min=0, max=1, metavar="T", help="The least score that counts.")
    ] = None,
    workspace: WorkspaceOption = None,
    as_json: JsonOption = False,
) -> None:
    """Write a model's confident answers as a data set, or pick the images that are most worth labelling."""
    with Workspace.open(workspace or Workspace.around(model)) as place:
        counts = labelling.label(
            announced(Model(model)), inputs, name.lower(), output.absolute(), pick, threshold, place
        )
    (print_json if as_json else print_facts)({**counts, "path": str(output.absolute())})
