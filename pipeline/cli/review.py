from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from convpipe.components.data.examples import UNLABELLED
from convpipe.components.errors import InputError
from convpipe.components.files import read_json, require_writable
from convpipe.components.stages.job import SUMMARY, Summary
from convpipe.components.tasks import task_named
from convpipe.components.terminal import progress
from convpipe.components.terminal.options import WorkspaceOption
from convpipe.components.terminal.output import print_json
from convpipe.pipeline.config import load_config
from convpipe.pipeline.freeze import corrections_path, freeze
from convpipe.pipeline.result import located
from convpipe.pipeline.runner import run_stage
from convpipe.pipeline.runs import Run, find_run, newest_first
from convpipe.pipeline.stages import STAGES
from convpipe.pipeline.workspace import Workspace


def review(
    target: Annotated[str | None, typer.Argument(metavar="[RUN]", help="Or data. Default: the latest run.")] = None,
    port: Annotated[int, typer.Option(min=0, max=65535, metavar="N", help="Default: any that is free.")] = 0,
    quick: Annotated[bool, typer.Option("--quick", help="Train nothing to search the training boxes.")] = False,
    workspace: WorkspaceOption = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the suspects, and open no page.")] = False,
) -> None:
    """Decide about suspect labels, conflicts and picked images on a page. The next run applies the decisions."""
    from convpipe.components.server.review import Review, ReviewServer
    from convpipe.pipeline.labelling.fold_search import search_folds
    from convpipe.pipeline.labelling.queue import cases_of

    with Workspace.open(workspace) as place:
        run = _run_of(target, place)
        labels, evaluated = task_named(str(run.config.task)).labels, run.artifact("evaluate", place) / SUMMARY
        if labels.has_identities or labels.label_type == UNLABELLED:
            raise InputError(f"The task '{run.config.task}' has no labels to review here.")
        suspects = []
        if evaluated.exists():
            suspects = read_json(evaluated, Summary).findings if quick else search_folds(run, place)
        if as_json:
            print_json({"run": run.id, "findings": located(suspects, run)})
            return
        (cases, classes), path = cases_of(run, suspects, place), corrections_path(run.config, place)
        require_writable(path.parent)
        try:
            server = ReviewServer(Review(cases, classes, labels.label_type, path), port)
        except OSError as error:
            raise InputError(f"Port {port} cannot be used ({error.strerror}). Choose another --port.") from error
        progress.say(f"{progress.counted(len(cases), 'image')} to review. Decisions go to {path}. Ctrl-C ends it.")
        print(server.address, flush=True)
        with server, suppress(KeyboardInterrupt):
            server.serve_forever()


def _run_of(target: str | None, workspace: Workspace) -> Run:
    if target and Path(target).exists():
        run = freeze(load_config(target), workspace)
        run_stage(STAGES[0], run, workspace)
        with suppress(InputError):  # its labels may all be a model's yet
            run_stage(STAGES[1], run, workspace)
        return run
    runs = [find_run(target, workspace)] if target else newest_first(workspace)
    if not (found := next((one for one in runs if one.artifact("ingest", workspace).exists()), None)):
        raise InputError(f"{workspace.root}: there is no run to review. Give data, or use `convpipe run` first.")
    workspace.create()
    return found
