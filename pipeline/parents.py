"""Which earlier export a run starts from."""

from dataclasses import replace
from pathlib import Path

from convpipe.components.data.examples import content_id
from convpipe.components.errors import Damaged, InputError
from convpipe.components.inference.manifest import SAVED_MODEL, Manifest, find_export
from convpipe.components.models.settings import RUN_PREFIX, SERVING
from convpipe.components.registry.folder import ServingFolder
from convpipe.pipeline.artifacts import is_sound
from convpipe.pipeline.keys import lineages
from convpipe.pipeline.runs import Run, find_run, newest_first
from convpipe.pipeline.workspace import Workspace


def with_parent(run: Run, workspace: Workspace) -> Run:
    """Find the export that the run starts from, where its weights are `serving`, `run:ID` or a folder."""
    weights = str(run.config.model.weights)
    if weights.startswith(RUN_PREFIX):
        key = find_run(weights.removeprefix(RUN_PREFIX), workspace).key_of("export")
        if key is None or not workspace.artifact("export", key).exists():
            raise InputError(
                f"model.weights: {weights} has no export. Choose a run that `convpipe runs` shows as done."
            )
        return _starting_at(run, workspace.artifact("export", key) / SAVED_MODEL)
    if weights != SERVING and find_export(Path(weights)) == Path(weights):
        return _starting_at(run, Path(weights))
    folder = Path(str(run.config.push.to) if weights == SERVING else weights)
    newest = next(reversed(ServingFolder(folder).exports().values()), None)
    earlier = _as_before(run, workspace) if folder == Path(str(run.config.push.to)) else None
    return earlier or _starting_at(run, newest)


def _starting_at(run: Run, export: Path | None) -> Run:
    name = f"export {content_id(Manifest.load(export).id.encode())[:12]}" if export else "nothing served"
    return replace(run, files=run.files | {str(run.config.model.weights): name}, parent=str(export) if export else None)


def _as_before(run: Run, workspace: Workspace) -> Run | None:
    """With the data and the settings of an earlier run, it starts where that did. So a push causes no training."""
    weights = str(run.config.model.weights)
    for other in newest_first(workspace):
        if (other.listing, other.config.push.to) == (run.listing, run.config.push.to) and weights in other.files:
            if run.config.preprocess is None and not other.config.preprocess and other.stored_keys(workspace) is None:
                other.config = other.config.model_copy(update={"preprocess": None})  # 0.1 stored its default, []
            same = replace(
                run, files=run.files | {weights: other.files[weights]}, parent=other.parent, remembered=other.remembered
            )
            ours = lineages(same, workspace)
            is_built = is_sound(workspace.artifact("build", ours["build"].key), workspace.packs)
            if ours["train"] == lineages(other, workspace)["train"] and (is_built or _can_build_again(other)):
                return same
    return None


def _can_build_again(run: Run) -> bool:
    """After an upgrade the run's artifacts have other names, but its parent may still be there."""
    parent = Path(run.parent) if run.parent else None
    try:
        return run.key_of("build") is not None and (parent is None or _starting_at(run, parent).files == run.files)
    except Damaged:
        return False
