"""Running the stages of a frozen run, each only if its artifact is missing."""

import time
from pathlib import Path
from typing import Literal

from convpipe.components.data.pictures import PICTURES
from convpipe.components.data.storage.repair import repair
from convpipe.components.errors import Damaged, InputError, Preempted, Pruned, Refused
from convpipe.components.files import read_json, remove_folder, write_json
from convpipe.components.stages.job import SUMMARY, Summary
from convpipe.components.terminal import progress
from convpipe.components.training.history import OnValidation
from convpipe.pipeline import artifacts
from convpipe.pipeline.artifacts import Lineage
from convpipe.pipeline.calls import call_stage
from convpipe.pipeline.cluster.places import is_chief
from convpipe.pipeline.cluster.supervisor import needs_workers, supervise
from convpipe.pipeline.keys import lineages
from convpipe.pipeline.memory import remember
from convpipe.pipeline.reasons import why
from convpipe.pipeline.result import Result, conclude
from convpipe.pipeline.runs import Run, StageRecord
from convpipe.pipeline.stages import STAGES, Stage
from convpipe.pipeline.tracking import log_runs
from convpipe.pipeline.workspace import Workspace

STATUSES: dict[type, Literal["unfinished", "pruned"]] = {Preempted: "unfinished", Pruned: "pruned"}


def execute(
    run: Run,
    stages: tuple[Stage, ...],
    workspace: Workspace,
    is_whole: bool = True,
    on_validation: OnValidation | None = None,
) -> Result:
    """`stages` follow those that the run has done. Unless it `is_whole` with them, it stays unfinished."""
    if not is_chief():
        return _assist(run, stages, workspace)
    try:
        return _execute(run, stages, workspace, is_whole, on_validation)
    finally:
        if run.config.mlflow.uri and run.status != "unfinished":
            log_runs(run, workspace)


def check_earlier_stages(run: Run, count: int, workspace: Workspace) -> None:
    """Raise InputError unless this code can go on from the first so many stages of the run."""
    planned = lineages(run, workspace)
    for earlier in STAGES[:count]:
        key = run.key_of(earlier.name)
        if key is None or not workspace.artifact(earlier.name, key).exists():
            raise InputError(f"The run {run.id} has not done {earlier.name} yet. Do the stages in their order.")
        if key == planned[earlier.name].key and not artifacts.is_sound(
            workspace.artifact(earlier.name, key), workspace.packs
        ):
            raise Damaged(workspace.artifact(earlier.name, key), f"Do the stages again, from {earlier.name} on.")
        if key != planned[earlier.name].key:
            raise InputError(
                f"The run {run.id} did {earlier.name} with other versions of convpipe or its libraries than are here. "
                "Run its config again; on a cluster, build the images of all steps from one checkout."
            )


def _execute(
    run: Run, stages: tuple[Stage, ...], workspace: Workspace, is_whole: bool, on_validation: OnValidation | None
) -> Result:
    summaries = {one.name: read_json(workspace.artifact(one.name, one.key) / SUMMARY, Summary) for one in run.stages}
    run.status, run.message = "unfinished", None
    run.save(workspace)
    try:
        for stage in stages:
            summaries[stage.name] = run_stage(stage, run, workspace, on_validation)
            run.save(workspace)
            if reason := summaries[stage.name].refusal:
                raise Refused(reason)
    except Refused as refusal:
        run.status, run.message = "refused", str(refusal)
        refusal.result = conclude(run, summaries, workspace)
        raise
    except Exception as error:
        run.status, run.message = STATUSES.get(type(error), "failed"), str(error)
        run.save(workspace)
        raise
    run.status = "done" if is_whole else "unfinished"
    return conclude(run, summaries, workspace)


def run_stage(stage: Stage, run: Run, workspace: Workspace, on_validation: OnValidation | None = None) -> Summary:
    """Run the stage or take its artifact, and add its record to the run."""
    started = time.monotonic()
    if stage is STAGES[0]:
        repair(workspace.packs)
    lineage = lineages(run, workspace)[stage.name]
    folder = workspace.artifact(stage.name, lineage.key)
    reason = None

    def fill(partial: Path) -> None:
        nonlocal reason
        reason = why(lineage, run, workspace)
        _announce(stage, reason)
        if stage.has_workers:
            _remove_dependants(lineage, workspace)
        if stage.has_workers and needs_workers(run):
            supervise(run, workspace, partial)
        else:
            write_json(partial / SUMMARY, call_stage(stage, run, workspace, partial, on_validation=on_validation))
        if (partial / PICTURES).exists():
            remember(partial, workspace)

    if stage.action:
        summary = call_stage(stage, run, workspace, run.folder(workspace))
        folder = Path(summary.result.get("pushed") or str(run.config.push.to))
        reason = "refused" if summary.refusal else summary.action
        _announce(stage, reason)
    else:
        if not artifacts.make(folder, lineage, workspace.packs, fill):
            _announce(stage, None)
        summary = read_json(folder / SUMMARY, Summary)
    seconds = round(time.monotonic() - started, 2)
    status: Literal["ran", "cached"] = "ran" if reason else "cached"
    run.stages.append(StageRecord(stage.name, status, reason or "nothing changed", seconds, str(folder), lineage.key))
    return summary


def _remove_dependants(lineage: Lineage, workspace: Workspace) -> None:
    """Training again under the same key may give other weights, on a GPU or with a budget in minutes."""
    for stage in STAGES:
        for folder in (
            workspace.artifact(stage.name, "").glob("?" * len(lineage.key)) if lineage.stage in stage.inputs else ()
        ):
            if (other := Lineage.load(folder)) and other.inputs.get(lineage.stage) == lineage.key:
                remove_folder(folder)


def _assist(run: Run, stages: tuple[Stage, ...], workspace: Workspace) -> Result:
    """A worker that is not the chief goes as far as the training, and leaves no record."""
    last = next((place for place, stage in enumerate(stages) if stage.has_workers), None)
    if last is not None:
        for stage in stages[:last]:  # whoever comes first makes these, and the others wait
            run_stage(stage, run, workspace)
        folder = workspace.artifact(stages[last].name, lineages(run, workspace)[stages[last].name].key)
        if not folder.exists():
            supervise(run, workspace, folder.with_suffix(".partial"))
    return Result("", run.id, str(run.config.task), [])


def _announce(stage: Stage, reason: str | None) -> None:
    progress.say(f"{stage.name:<9} {reason or 'cached'}", "cyan" if reason else "dim")
