from pathlib import Path

from convpipe.components.tasks import task_named
from convpipe.components.terminal import progress
from convpipe.components.terminal.options import JsonOption, WorkspaceOption
from convpipe.components.terminal.output import print_json, print_rows
from convpipe.pipeline.runs import newest_first, unreadable_runs
from convpipe.pipeline.workspace import Workspace


def runs(workspace: WorkspaceOption = None, as_json: JsonOption = False) -> None:
    """List the runs of a workspace, newest first."""
    place = Workspace.open(workspace)
    readable = list(newest_first(place))
    for folder in unreadable_runs(place, readable):
        progress.say(f"{folder}: this run is damaged, or from a later convpipe, and is not listed.", "red")
    found = [
        {
            "run": run.id,
            "name": run.config.name,
            "task": run.config.task,
            "status": run.status,
            "ran": [record.name for record in run.stages if record.status == "ran"],
            "metrics": run.metrics,
            "validation_metrics": run.validation_metrics,
            "pushed": run.pushed,
            "message": run.message,
            "report": str(report) if (report := run.folder(place) / "report.html").exists() else None,
        }
        for run in readable
    ]
    if as_json:
        print_json({"runs": found})
    elif found:
        print_rows([["run", "name", "status", "stages run", "version", "test"], *map(_row, found)])
    else:
        print(f"There are no runs in {place.root}.")


def _row(run: dict) -> list[str]:
    figures = [
        f"{name} {run['metrics'][name]:.3f}"
        for name in task_named(run["task"]).evaluator.metrics.headline
        if run["metrics"]
    ]
    return [
        run["run"],
        run["name"],
        run["status"],
        str(len(run["ran"])),
        Path(run["pushed"] or "").name,
        ", ".join(figures),
    ]
