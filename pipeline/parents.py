"""Which earlier export a run starts from."""

from dataclasses import replace
from pathlib import Path

from components.data.examples import content_id
from components.errors import InputError
from components.models.settings import RUN_PREFIX, SERVING
from components.serving.folder import ServingFolder
from components.serving.manifest import SAVED_MODEL, Manifest, find_export
from pipeline.keys import lineages
from pipeline.runs import Run, find_run, newest_first
from pipeline.workspace import Workspace


def with_parent(run: Run, workspace: Workspace) -> Run:
    """For weights that are `serving`, `run:ID` or a folder."""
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
    return (_as_before(run, workspace) if folder == Path(str(run.config.push.to)) else None) or _starting_at(
        run, newest
    )


def _starting_at(run: Run, export: Path | None) -> Run:
    name = f"export {content_id(Manifest.load(export).id.encode())[:12]}" if export else "nothing served"
    return replace(run, files=run.files | {str(run.config.model.weights): name}, parent=str(export) if export else None)


def _as_before(run: Run, workspace: Workspace) -> Run | None:
    """If only the version in service has changed since an earlier run, its start holds: a push starts no training."""
    weights = str(run.config.model.weights)
    for other in newest_first(workspace):
        if (other.listing, other.config.push.to) == (run.listing, run.config.push.to) and weights in other.files:
            same = replace(run, files=run.files | {weights: other.files[weights]}, parent=other.parent)
            ours = lineages(same)
            if ours["train"] == lineages(other)["train"] and workspace.artifact("build", ours["build"].key).exists():
                return same
    return None
