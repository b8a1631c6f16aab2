"""The functions behind `import convpipe` and the command line."""

import math
import os
from collections.abc import Mapping
from dataclasses import replace
from itertools import takewhile
from typing import Any

from convpipe.components.errors import InputError
from convpipe.components.inference.model import Model
from convpipe.pipeline.assessment import Assessment, assess
from convpipe.pipeline.config import Target, load_config
from convpipe.pipeline.freeze import freeze
from convpipe.pipeline.result import Result
from convpipe.pipeline.runner import check_earlier_stages, execute
from convpipe.pipeline.runs import find_run, new_run_id
from convpipe.pipeline.stages import STAGES, Stage, stages_until
from convpipe.pipeline.tuning.search import Search, Tuned
from convpipe.pipeline.workspace import Workspace

Location = str | os.PathLike[str]


def run(
    target: Target,
    set: Mapping[str, Any] | None = None,
    workspace: Location | None = None,
    until: str | None = None,
    push: bool = True,
) -> Result:
    """Run the pipeline on a YAML config, a config as a mapping, or data. `set` maps dotted keys to values."""
    stages, config = _stages(until, push), load_config(target, set)
    with Workspace.open(workspace) as place:
        return execute(freeze(config, place), stages, place)


def tune(
    target: Target,
    trials: int | None = None,
    minutes: float | None = None,
    set: Mapping[str, Any] | None = None,
    workspace: Location | None = None,
    push: bool = True,
) -> Tuned:
    """Search for better settings, for so many trials or so long, and finish the run that validates best."""
    if (trials is None) == (minutes is None) or not 0 < (trials or minutes or 0) < math.inf:
        raise InputError("Give either --trials or --minutes, and more than 0.")
    with Workspace.open(workspace) as place:
        return Search(target, set or {}, place).run(trials, minutes, _stages(None, push))


def push(run: str, set: Mapping[str, Any] | None = None, workspace: Location | None = None) -> Result:
    """Send an earlier run's model through the gate. `set` may change the keys under `push`."""
    if other := next((key for key in set or {} if not key.startswith("push.")), None):
        raise InputError(f"--set {other}: the model is trained already, so only keys under `push` can change.")
    with Workspace.open(workspace) as place:
        found = find_run(run, place)
        place.create()
        if not found.artifact("train", place).exists():
            raise InputError(f"The run {found.id} has no trained model. Choose one that `convpipe runs` shows as done.")
        if found.key_of("push"):  # its record of that stays
            found = replace(found, id=new_run_id(), pushed=None, written=found.stored_keys(place))
        done = [*takewhile(lambda one: found.artifact(one.name, place).exists(), STAGES[:-1])]
        found.stages = found.stages[: len(done)]
        if len(done) < len(STAGES) - 1:
            check_earlier_stages(found, len(done), place)
        values = {"data": {"path": "."}, "push": found.config.push.model_dump(exclude={"override"})}
        settings = load_config(values | {"task": found.config.task}, set).push
        found.config = found.config.model_copy(update={"push": settings})
        return execute(found, STAGES[len(done) :], place)


def load(path: Location, engine: str | None = None) -> Model:
    """Load an export, or the newest version in a serving folder, on the quickest engine or on the one named."""
    return Model(path, engine)


def evaluate(
    model: Model | Location, data: Location, workspace: Location | None = None, empty_images: str | None = None
) -> Assessment:
    """Score a model on all of some labelled data, but for what it trained on and the classes it does not know."""
    with Workspace.open(workspace) as place:
        return assess(model if isinstance(model, Model) else load(model), os.fspath(data), place, empty_images)


def _stages(until: str | None, push: bool) -> tuple[Stage, ...]:
    return tuple(stage for stage in stages_until(until) if push or not stage.action)
