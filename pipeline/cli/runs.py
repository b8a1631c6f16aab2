import math
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

from convpipe.components.errors import require_known
from convpipe.components.tasks import task_named
from convpipe.components.tasks.base.evaluator import MetricSet
from convpipe.components.terminal import progress
from convpipe.components.terminal.options import JsonOption, WorkspaceOption
from convpipe.components.terminal.output import print_json, print_rows
from convpipe.pipeline.differences import describe_settings, differing
from convpipe.pipeline.runs import Run, newest_first, unreadable_runs
from convpipe.pipeline.workspace import Workspace


def runs(
    sort: Annotated[str | None, typer.Option(metavar="METRIC", help="By this validation figure, best first.")] = None,
    workspace: WorkspaceOption = None,
    as_json: JsonOption = False,
) -> None:
    """List the runs of a workspace, newest first, with their figures and the settings in which they differ."""
    place = Workspace.open(workspace)
    readable = list(newest_first(place))
    if sort and readable:
        require_known("metric for --sort", sort, {name: 0 for run in readable for name in run.validation_metrics or {}})
        readable.sort(key=lambda run: _rank(run, sort))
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
            "report": str(report) if (report := run.report(place)).exists() else None,
        }
        for run in readable
    ]
    if as_json:
        print_json({"runs": found})
    elif found:
        print_rows(
            [["run", "name", "status", "version", "metric", "validation", "test", "settings"], *_rows(readable, sort)]
        )
    else:
        print(f"There are no runs in {place.root}.")


def _rank(run: Run, metric: str) -> float:
    value = (run.validation_metrics or {}).get(metric)
    return math.inf if value is None or math.isnan(value) else -_metrics_of(run).signed(metric, value)


def _rows(runs: list[Run], sort: str | None) -> Iterator[list[str]]:
    settings = {run.id: run.settings() for run in runs}
    alike = {
        name: [settings[run.id] for run in runs if run.config.name == name]
        for name in {run.config.name for run in runs}
    }
    varied = {name: differing(own) for name, own in alike.items()}
    for run in runs:
        name = sort or _metrics_of(run).monitor
        figures = ((metrics or {}).get(name) for metrics in (run.validation_metrics, run.metrics))
        validation, test = ("-" if value is None else f"{value:.3f}" for value in figures)
        own = {key: settings[run.id].get(key) for key in varied[run.config.name]}
        changed = describe_settings({key: value for key, value in own.items() if value is not None})
        yield [run.id, str(run.config.name), run.status, Path(run.pushed or "").name, name, validation, test, changed]


def _metrics_of(run: Run) -> MetricSet:
    return task_named(str(run.config.task)).evaluator.metrics
