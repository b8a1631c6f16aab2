"""Removing what no kept run and no served version needs."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from components.data.examples import Index, Listing
from components.errors import InputError
from components.files import remove_folder
from components.serving.evidence import Evidence
from components.serving.folder import ServingFolder
from components.serving.manifest import MANIFEST, SAVED_MODEL, Manifest
from pipeline.fingerprints import memory_file
from pipeline.keys import lineages
from pipeline.runs import Run, newest_first
from pipeline.workspace import Workspace


@dataclass(frozen=True)
class Removed:
    runs: list[str]
    versions: list[str]
    bytes: int


def collect(
    workspace: Workspace, keep: int, keep_versions: int | None = None, name: str | None = None, dry: bool = False
) -> Removed:
    """With a `name`, the runs and versions of all other names stay."""
    if not workspace.exists:
        raise InputError(f"{workspace.root}: there is no workspace here. Give it with --workspace.")
    with workspace.alone():
        runs = _all_runs(workspace)
        folders = {ServingFolder(Path(str(run.config.push.to))) for run in runs}
        own = {ServingFolder(Path(str(run.config.push.to))) for run in runs if name in (None, run.config.name)}
        versions = [path for folder in own for path in folder.dispensable(keep_versions)] if keep_versions else []
        kept = _kept(runs, keep, name, folders, workspace)
        remaining = [path for folder in folders for path in folder.exports().values() if path not in versions]
        # Runs go first and packs last: if this is interrupted, nothing that is left refers to what is gone.
        doomed = [run.folder(workspace) for run in runs if run.id not in kept]
        doomed += _unused(list(kept.values()), remaining, workspace)
        size = sum(map(_size, [*doomed, *versions]))
        if not dry:
            for folder in own if keep_versions and versions else ():
                folder.prune(keep_versions or 1)
            for path in doomed:
                remove_folder(path) if path.is_dir() else path.unlink(missing_ok=True)
        return Removed([run.id for run in runs if run.id not in kept], list(map(str, versions)), size)


def _all_runs(workspace: Workspace) -> list[Run]:
    runs = list(newest_first(workspace))
    if unread := {path.parent.name for path in workspace.runs.glob("*/run.json")} - {run.id for run in runs}:
        raise InputError(
            f"{workspace.runs / min(unread)}: this run cannot be read, so what it needs is unknown and nothing was "
            "removed. Upgrade convpipe, or delete that folder."
        )
    return runs


def _kept(
    runs: list[Run], keep: int, name: str | None, folders: set[ServingFolder], workspace: Workspace
) -> dict[str, Run]:
    """The newest of each name, and the newest run of each model that serves or is among the best."""
    served = {
        Manifest.load(exports[number]).id
        for folder in folders
        if (exports := folder.exports())
        for number in (max(exports), *folder.best())
    }
    by_name: dict[str | None, list[Run]] = defaultdict(list)
    by_need: dict[object, Run] = {}
    for run in runs:
        by_name[run.config.name].append(run)
        export = workspace.artifact("export", run.key_of("export") or "none") / SAVED_MODEL
        if (export / MANIFEST).exists():
            by_need.setdefault(("last export", run.config.name), run)
            if (model := Manifest.load(export).id) in served:
                by_need.setdefault((model, run.config.push.to), run)
        if ServingFolder(Path(str(run.config.push.to))).exports():  # or a later gc would not know of that folder
            by_need.setdefault(run.config.push.to, run)
    newest = [run for own, theirs in by_name.items() for run in (theirs[:keep] if name in (None, own) else theirs)]
    return {run.id: run for run in (*newest, *by_need.values())}


def _unused(kept: list[Run], versions: list[Path], workspace: Workspace) -> Iterator[Path]:
    needed = {("listing", run.listing) for run in kept} | {(one.name, one.key) for run in kept for one in run.stages}
    for run in kept:
        if run.status in ("unfinished", "failed"):  # it may yet resume from its checkpoint
            needed |= {(stage, lineage.key) for stage, lineage in lineages(run).items()}
        if run.parent and Path(run.parent).is_relative_to(workspace.root / "artifacts"):
            needed.add(("export", Path(run.parent).parent.name))
    for path in (workspace.root / "artifacts").glob("*/[!.]*"):
        if (path.parent.name, path.stem) not in needed:
            yield path
    roots = [Path(run.data_root) for run in kept]
    for path in (workspace.root / "unpacked").glob("[!.]*"):
        if path.is_dir() and not any(root.is_relative_to(path) for root in roots):
            yield from (path, memory_file(path, workspace.root / "hashes"))
    yield from _unused_packs(needed, versions, workspace)


def _unused_packs(artifacts: set[tuple[str, str]], versions: list[Path], workspace: Workspace) -> Iterator[Path]:
    # The gate scores later models on the test images of earlier versions, even if the user has deleted those.
    ids = {content for export in versions for content in Evidence.load(export).held_out()}
    for stage, key in artifacts:
        folder = workspace.artifact(stage, key)
        if stage == "listing" and folder.exists():
            ids.update(entry.id for entry in Listing.load(folder).entries)
        elif stage == "ingest" and folder.exists():
            ids.update(example.record.id for example in Index.load(folder).examples)
    for path, catalogue in workspace.packs.catalogues():
        if ids.isdisjoint(catalogue.records) and ids.isdisjoint(catalogue.unreadable):
            yield from (path, path.with_suffix(".npy"), path.with_suffix(".tfrecord"))


def _size(path: Path) -> int:
    return sum(one.stat().st_size for one in (path, *path.rglob("*")) if one.is_file())
