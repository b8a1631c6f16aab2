"""The names of a frozen run's artifacts, which are known before any stage runs."""

from typing import Any

from convpipe.pipeline.artifacts import Lineage
from convpipe.pipeline.dependencies import dependencies
from convpipe.pipeline.runs import RESOLVED, Run
from convpipe.pipeline.stages import STAGES, Stage
from convpipe.pipeline.workspace import Workspace


def lineages(run: Run, workspace: Workspace) -> dict[str, Lineage]:
    """Each stage's lineage, with the code and the libraries that are installed now."""
    keys, found = {"listing": run.listing}, {}
    for stage in STAGES:
        inputs = {name: keys[name] for name in stage.inputs}
        found[stage.name] = Lineage(
            stage.name, _settings_by_key(stage, run), inputs, *dependencies(stage, run, workspace)
        )
        keys[stage.name] = found[stage.name].key
    return found


def _settings_by_key(stage: Stage, run: Run) -> dict[str, Any]:
    """The stage's settings, flat. A file that one names counts by its content, not by its path."""
    return {
        key: run.files.get(value, value) if isinstance(value, str) else value
        for key, value in (run.settings() | {key: run.setting(key) for key in RESOLVED}).items()
        if any(key == wanted or key.startswith(f"{wanted}.") for wanted in stage.settings)
        and key != "train.device"  # what counts is `device`, which it resolved to
    }
