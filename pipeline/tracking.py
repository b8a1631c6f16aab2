"""Logging runs to MLflow. The workspace is the record, so a run that the server missed is sent with a later one."""

import logging
import math
import os
from dataclasses import dataclass, replace
from typing import Any

from convpipe.components.files import read_cache, write_json
from convpipe.components.inference.manifest import SAVED_MODEL
from convpipe.components.terminal import progress
from convpipe.pipeline.runs import Run, newest_first
from convpipe.pipeline.workspace import Workspace

LOGGED = "mlflow.json"  # beside the run
STATUSES = {"done": "FINISHED", "refused": "FINISHED", "failed": "FAILED", "pruned": "KILLED"}
CLIENT_DEFAULTS = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "1",  # its own default waits for minutes
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "30",
}
MOST_TEXT = 6000  # of a parameter


@dataclass(frozen=True)
class Logged:
    id: str  # MLflow's
    state: str = ""  # of the run, when all of it had been sent
    format_version: int = 1


def log_runs(latest: Run, workspace: Workspace) -> None:
    """That run, and the ended ones for the same server that it lacks. A failure is said, and ends nothing."""
    uri = latest.config.mlflow.uri
    for name, value in CLIENT_DEFAULTS.items():
        os.environ.setdefault(name, value)
    try:
        from mlflow import MlflowClient

        logging.getLogger("urllib3").setLevel(logging.ERROR)
        client = MlflowClient(uri)
        with workspace.lock("mlflow"):
            for run in newest_first(workspace):
                if run.config.mlflow.uri == uri and run.status in STATUSES:
                    _log_or_say(client, run, workspace)
    except Exception as error:  # the client lets its HTTP library's errors through
        progress.say(f"MLflow at {uri} did not take the run ({_cause(error)}). A later run will send it.", "yellow")


def _log_or_say(client: Any, run: Run, workspace: Workspace) -> None:
    """One that the server rejects, as when it was deleted there, must not hold back the others."""
    from mlflow.exceptions import RestException

    try:
        _log(client, run, workspace)
    except RestException as error:
        progress.say(f"MLflow rejected the run {run.id}: {error.message}", "yellow")


def _log(client: Any, run: Run, workspace: Workspace) -> None:
    from mlflow.entities import Metric, Param, RunTag

    # A trial gets its validation figures after its run has ended.
    state = f"{run.status} after {len(run.stages)} stages" + ", scored" * bool(run.validation_metrics)
    path = run.folder(workspace) / LOGGED
    logged, time = read_cache(path, Logged), round(1000 * run.started)
    if logged and logged.state == state:
        return
    if not logged:
        name = run.config.mlflow.experiment or str(run.config.name)
        known = client.get_experiment_by_name(name)
        created = client.create_run(
            known.experiment_id if known else client.create_experiment(name), time, None, run.id
        )
        write_json(path, logged := Logged(created.info.run_id))

    settings = {} if logged.state else run.shown_settings()  # MLflow's parameters cannot change
    tags = {"status": run.status, "pushed": run.pushed, "message": run.message}
    client.log_batch(
        logged.id,
        [Metric(name, value, time, step) for name, step, value in _figures(run, workspace) if math.isfinite(value)],
        [Param(key, str(value)[:MOST_TEXT]) for key, value in settings.items() if key.replace(".", "_").isidentifier()],
        [RunTag(f"convpipe.{name}", value[:MOST_TEXT]) for name, value in tags.items() if value],
    )
    client.set_terminated(logged.id, STATUSES[run.status], time + round(1000 * sum(one.seconds for one in run.stages)))
    try:
        if run.report(workspace).exists():
            client.log_artifact(logged.id, str(run.report(workspace)))
        if (export := run.artifact("export", workspace) / SAVED_MODEL).exists():
            client.log_artifacts(logged.id, str(export), "export")
    except Exception as error:  # the files may go to a store of their own, with its own library
        progress.say(f"MLflow has the figures of the run {run.id}, but not its files ({_cause(error)}).", "yellow")
        state += ", without its files"
    write_json(path, replace(logged, state=state))


def _cause(error: Exception) -> str:
    return f"{type(error).__name__}: {error}"[:200]


def _figures(run: Run, workspace: Workspace) -> list[tuple[str, int, float]]:
    """Each with its name and step."""
    history, figures = run.history(workspace), []
    for one in history.validations if history else ():
        figures += [(f"loss/{name}", one.step, value) for name, value in one.losses.items()]
        figures += [(f"curve/{name}", one.step, value) for name, value in one.metrics.items()]
    for split, metrics in (("validation", run.validation_metrics), ("test", run.metrics)):
        figures += [(f"{split}/{name}", 0, value) for name, value in (metrics or {}).items() if value is not None]
    return figures
