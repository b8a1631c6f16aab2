from dataclasses import asdict
from typing import Annotated

import typer

from convpipe.components.terminal.options import JsonOption, WorkspaceOption
from convpipe.components.terminal.output import print_json
from convpipe.components.terminal.progress import counted
from convpipe.pipeline.cleanup import collect
from convpipe.pipeline.workspace import Workspace


def gc(
    keep: Annotated[int, typer.Option(min=0, metavar="N", help="The newest runs to keep of each name.")] = 10,
    keep_versions: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Also remove older served versions. Default: keep all.")
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what would go.")] = False,
    workspace: WorkspaceOption = None,
    as_json: JsonOption = False,
) -> None:
    """Remove old runs, and all that no kept run and no served version needs."""
    removed = collect(Workspace.open(workspace), keep, keep_versions, dry=dry_run)
    if as_json:
        print_json(asdict(removed))
        return
    things = f"{counted(len(removed.runs), 'run')} and {counted(len(removed.versions), 'version')}"
    print(f"{'Would remove' if dry_run else 'Removed'} {things}: {removed.bytes / 2**20:,.1f} MiB.")
