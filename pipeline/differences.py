"""How some runs differ."""

from collections.abc import Mapping, Sequence
from typing import Any

from convpipe.components.data.examples import content_id
from convpipe.components.files import read_cache
from convpipe.components.stages.job import SUMMARY, Summary
from convpipe.components.transforms import name_of, parse
from convpipe.pipeline.reasons import show
from convpipe.pipeline.runs import Run
from convpipe.pipeline.workspace import Workspace

Columns = dict[str, list[Any]]  # by key, a value for each run


def side_by_side(each: Sequence[Mapping[str, Any]]) -> Columns:
    return {key: [one.get(key) for one in each] for key in dict.fromkeys(key for one in each for key in one)}


def differing(each: Sequence[Mapping[str, Any]]) -> Columns:
    return {key: values for key, values in side_by_side(each).items() if any(one != values[0] for one in values)}


def describe_settings(settings: Mapping[str, Any]) -> str:
    """Augmentations are only named: with their settings they would fill the screen."""
    texts = [f"{key}={show(value)}" for key, value in settings.items() if key != "augment"]
    if (steps := settings.get("augment")) is not None:
        texts.append("augment=" + ("+".join(name_of(parse(one)) for one in steps) or "none"))
    return ", ".join(texts)


def differences(runs: Sequence[Run], workspace: Workspace) -> dict[str, Columns]:
    made = [run.made_with(workspace) for run in runs]
    shared, settings = [stage for stage in made[0] if all(stage in own for own in made)], []
    for run, own in zip(runs, made, strict=True):
        code = content_id("".join(own[stage].code for stage in shared).encode())[:12]
        libraries = {name: version for stage in shared for name, version in own[stage].libraries.items()}
        start = run.parent or run.files.get(str(run.config.model.weights))
        settings.append(run.settings() | {"started from": start, "convpipe's code": code, **libraries})
    return {
        "config": differing(settings),
        "data": differing([_data(run, workspace) for run in runs]),
        "validation_metrics": side_by_side([run.validation_metrics or {} for run in runs]),
        "metrics": side_by_side([run.metrics or {} for run in runs]),
    }


def _data(run: Run, workspace: Workspace) -> dict[str, Any]:
    summary = read_cache(run.artifact("validate", workspace) / SUMMARY, Summary)
    data = summary.result["data"] if summary else {}
    return {"classes": data.get("classes"), **data.get("examples", {})}
