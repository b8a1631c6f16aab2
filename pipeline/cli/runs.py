from components.progress import printable
from components.tasks import task_named
from pipeline.cli.options import JsonOption, WorkspaceOption, print_json
from pipeline.runs import newest_first
from pipeline.workspace import Workspace


def runs(workspace: WorkspaceOption = None, as_json: JsonOption = False) -> None:
    """List the runs of a workspace, newest first."""
    place = Workspace.open(workspace)
    found = [
        {
            "run": run.id,
            "name": run.config.name,
            "task": run.config.task,
            "status": run.status,
            "ran": [record.name for record in run.stages if record.status == "ran"],
            "metrics": run.metrics,
            "report": str(report) if (report := run.folder(place) / "report.html").exists() else None,
        }
        for run in newest_first(place)
    ]
    if as_json:
        print_json({"runs": found})
    elif found:
        rows = [["run", "name", "status", "stages run", "test"], *map(_row, found)]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        for row in rows:
            print(printable("  ".join(map(str.ljust, row, widths)).rstrip()))
    else:
        print(f"There are no runs in {place.root}.")


def _row(run: dict) -> list[str]:
    figures = [f"{name} {run['metrics'][name]:.3f}" for name in task_named(run["task"]).headline if run["metrics"]]
    return [run["run"], run["name"], run["status"], str(len(run["ran"])), ", ".join(figures)]
