"""The functions behind `import convpipe` and the command line."""

import os
from collections.abc import Mapping
from typing import Any

from convpipe.components.inference.model import Model
from convpipe.pipeline.assessment import Assessment, assess
from convpipe.pipeline.config import Target, load_config
from convpipe.pipeline.freeze import freeze
from convpipe.pipeline.result import Result
from convpipe.pipeline.runner import execute
from convpipe.pipeline.stages import stages_until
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
    stages, config = stages_until(until), load_config(target, set)
    stages = tuple(stage for stage in stages if push or not stage.action)
    with Workspace.open(workspace) as place:
        return execute(freeze(config, place), stages, place)


def load(path: Location, engine: str | None = None) -> Model:
    """Load an export, or the newest version in a serving folder, on the quickest engine or on the one named."""
    return Model(path, engine)


def evaluate(
    model: Model | Location, data: Location, workspace: Location | None = None, empty_images: str | None = None
) -> Assessment:
    """Score a model on all of some labelled data, but for what it trained on and the classes it does not know."""
    with Workspace.open(workspace) as place:
        return assess(model if isinstance(model, Model) else load(model), os.fspath(data), place, empty_images)
