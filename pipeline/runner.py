"""Running the stages of a frozen run, each only if its artifact is missing."""

import time
from importlib import import_module
from pathlib import Path
from typing import Literal

from components import progress
from components.errors import Refused
from components.files import read_json, write_json
from components.runtime import start_tensorflow
from components.stages.job import Job, Summary
from pipeline import artifacts
from pipeline.keys import lineages
from pipeline.reasons import why
from pipeline.result import Result, conclude
from pipeline.runs import Run, StageRecord
from pipeline.stages import Stage
from pipeline.workspace import Workspace


def execute(run: Run, stages: tuple[Stage, ...], workspace: Workspace) -> Result:
    summaries: dict[str, Summary] = {}
    run.save(workspace)
    try:
        for stage in stages:
            summaries[stage.name] = run_stage(stage, run, workspace)
            run.save(workspace)
            if reason := summaries[stage.name].refusal:
                raise Refused(reason)
    except Refused as refusal:
        run.status, run.message = "refused", str(refusal)
        refusal.result = conclude(run, summaries, workspace)
        raise
    except Exception as error:
        run.status, run.message = "failed", str(error)
        run.save(workspace)
        raise
    run.status = "done"
    return conclude(run, summaries, workspace)


def run_stage(stage: Stage, run: Run, workspace: Workspace) -> Summary:
    """Also adds the stage's record to the run."""
    started = time.monotonic()
    lineage = lineages(run)[stage.name]
    folder = workspace.artifact(stage.name, lineage.key)
    reason = None

    def call(output: Path) -> Summary:
        if stage.tensorflow:
            start_tensorflow()
        folders = {name: workspace.artifact(name, key) for name, key in lineage.inputs.items()}
        job = Job(
            lineage.key, folders, output, workspace.packs, Path(run.data_root), Path(run.parent) if run.parent else None
        )
        settings = {key.rpartition(".")[2]: run.setting(key) for key in stage.settings}
        summary: Summary = import_module(f"components.stages.{stage.name}").run(job, **settings)
        return summary

    def fill(partial: Path) -> None:
        nonlocal reason
        reason = why(lineage, run, workspace)
        _announce(stage, reason)
        write_json(partial / "summary.json", call(partial))

    if stage.action:
        summary = call(run.folder(workspace))
        folder = Path(summary.result.get("pushed") or str(run.config.push.to))
        reason = "refused" if summary.refusal else summary.action
        _announce(stage, reason)
    else:
        if not artifacts.make(folder, lineage, fill):
            _announce(stage, None)
        summary = read_json(folder / "summary.json", Summary)
    seconds = round(time.monotonic() - started, 2)
    status: Literal["ran", "cached"] = "ran" if reason else "cached"
    run.stages.append(StageRecord(stage.name, status, reason or "nothing changed", seconds, str(folder), lineage.key))
    return summary


def _announce(stage: Stage, reason: str | None) -> None:
    progress.say(f"{stage.name:<9} {reason or 'cached'}", "cyan" if reason else "dim")
