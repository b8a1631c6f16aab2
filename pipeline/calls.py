"""Calling a stage's function with what the table grants it."""

import sys
from contextlib import nullcontext
from importlib import import_module
from pathlib import Path

from convpipe.components.runtime.startup import on_device, start_tensorflow
from convpipe.components.stages.job import Job, Summary
from convpipe.components.tasks import task_named
from convpipe.components.training.history import OnValidation
from convpipe.pipeline.keys import lineages
from convpipe.pipeline.runs import Run
from convpipe.pipeline.stages import Stage
from convpipe.pipeline.workspace import Workspace


def call_stage(
    stage: Stage,
    run: Run,
    workspace: Workspace,
    output: Path,
    is_worker: bool = False,
    on_validation: OnValidation | None = None,
) -> Summary:
    if stage.tensorflow:
        start_tensorflow()
    lineage, parent = lineages(run, workspace)[stage.name], Path(run.parent) if run.parent else None
    # An export is pushed as it was made, also by an earlier release.
    folders = {name: workspace.artifact(name, run.key_of(name) or key) for name, key in lineage.inputs.items()}
    places = output, workspace.packs, workspace.features, workspace.secrets, Path(run.data_root), parent
    job = Job(lineage.key, folders, *places, run.config.cluster, is_worker, on_validation)
    settings = {key.rpartition(".")[2]: run.setting(key) for key in stage.settings}
    if "task" in settings:
        settings["task"] = task_named(settings["task"])
    uses_tensorflow = stage.tensorflow or "tensorflow" in sys.modules
    with on_device(run.device) if uses_tensorflow else nullcontext():
        summary: Summary = import_module(f"convpipe.components.stages.{stage.name}").run(job, **settings)
    return summary
