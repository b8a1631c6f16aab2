"""Removing what no kept run and no served version needs."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from convpipe.components.data.examples import Index, Listing
from convpipe.components.data.pictures import PICTURES
from convpipe.components.data.storage.packs import PARTS, VERIFIED
from convpipe.components.data.storage.repair import repair
from convpipe.components.errors import InputError
from convpipe.components.export.evidence import Evidence
from convpipe.components.files import remove_folder, write_json
from convpipe.components.inference.manifest import MANIFEST, SAVED_MODEL, Manifest
from convpipe.components.models.settings import RUN_PREFIX
from convpipe.components.registry.folder import ServingFolder
from convpipe.pipeline.config import Config
from convpipe.pipeline.fingerprints import memory_file
from convpipe.pipeline.keys import lineages
from convpipe.pipeline.memory import known_pictures
from convpipe.pipeline.runs import Run, newest_first, unreadable_runs
from convpipe.pipeline.stages import STAGES
from convpipe.pipeline.workspace import Workspace


@dataclass(frozen=True)
class Removed:
    runs: list[str]
    versions: list[str]
    bytes: int


def collect(
    workspace: Workspace, keep: int, keep_versions: int | None = None, only: Config | None = None, dry: bool = False
) -> Removed:
    """With `only`, the runs of all other names stay, and so do the versions in all other folders."""
    if not workspace.exists:
        raise InputError(f"{workspace.root}: there is no workspace here. Give it with --workspace.")
    with workspace.alone():
        runs = _all_runs(workspace)
        if not dry:
            repair(workspace.packs)
            write_json(workspace.root / PICTURES, known_pictures(workspace))  # it may rest on runs that go now
        folders = {ServingFolder(Path(str(run.config.push.to))) for run in runs}
        kept = _kept(runs, keep, only.name if only else None, folders, workspace)
        own = [
            folder
            for folder in folders
            if (not only or folder.path == Path(str(only.push.to)))
            and Workspace.around(folder.path) in (None, workspace.root)  # a copied workspace names the original's
        ]
        named = {run.config.model.weights for run in kept.values()}
        versions = [path for folder in own for path in folder.dispensable(keep_versions)] if keep_versions else []
        versions = [path for path in versions if str(path) not in named]
        remaining = [path for folder in folders for path in folder.exports().values() if path not in versions]
        # Runs go first and packs last: if this is interrupted, nothing that is left refers to what is gone.
        doomed = [run.folder(workspace) for run in runs if run.id not in kept]
        doomed += _unused(list(kept.values()), remaining, workspace)
        size = sum(map(_size, [*doomed, *versions]))
        if not dry:
            for path in versions:
                with ServingFolder(path.parent).locked():
                    remove_folder(path)
            for path in doomed:
                remove_folder(path) if path.is_dir() else path.unlink(missing_ok=True)
        return Removed([run.id for run in runs if run.id not in kept], list(map(str, versions)), size)


def _all_runs(workspace: Workspace) -> list[Run]:
    runs = list(newest_first(workspace))
    if unread := unreadable_runs(workspace, runs):
        raise InputError(
            f"{unread[0]}: this run cannot be read, so what it needs is unknown and nothing was "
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
        export = run.artifact("export", workspace) / SAVED_MODEL
        if (export / MANIFEST).exists():
            by_need.setdefault(("last export", run.config.name), run)
            if (model := Manifest.load(export).id) in served:
                by_need.setdefault((model, run.config.push.to), run)
        if ServingFolder(Path(str(run.config.push.to))).exports():  # or a later gc would not know of that folder
            by_need.setdefault(run.config.push.to, run)
    newest = [run for own, theirs in by_name.items() for run in (theirs[:keep] if name in (None, own) else theirs)]
    kept = [*newest, *by_need.values()]
    parents = {run.parent for run in kept if str(run.config.model.weights).startswith(RUN_PREFIX)}
    kept += [run for run in runs if str(run.artifact("export", workspace) / SAVED_MODEL) in parents]
    return {run.id: run for run in kept}


def _unused(kept: list[Run], versions: list[Path], workspace: Workspace) -> Iterator[Path]:
    needed = {("listing", run.listing) for run in kept} | {(one.name, one.key) for run in kept for one in run.stages}
    for run in kept:
        if run.status in ("unfinished", "failed"):  # it may yet resume from its checkpoint
            needed |= {(stage, lineage.key) for stage, lineage in lineages(run, workspace).items()}
        if run.parent and Path(run.parent).is_relative_to(workspace.root / "artifacts"):
            needed.add(("export", Path(run.parent).parent.name))
    for stage in ("listing", *(stage.name for stage in STAGES)):
        yield from (path for path in _ours(workspace.root / "artifacts" / stage) if (stage, path.stem) not in needed)
    roots = [Path(run.data_root) for run in kept]
    for path in _ours(workspace.root / "unpacked"):
        if path.is_dir() and not any(root.is_relative_to(path) for root in roots):
            yield from (path, memory_file(path, workspace.root / "hashes"))
    yield from workspace.features.unused_since(min((run.started for run in kept), default=math.inf))
    yield from _unused_packs(needed, versions, workspace)


def _ours(folder: Path) -> list[Path]:
    """A workspace may be a folder in which the user has files too."""
    return [path for path in folder.glob("*") if re.fullmatch(r"([0-9a-f]{16}){1,2}(\.partial|\.lock)?", path.name)]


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
            yield from (path.with_suffix(part) for part in (*PARTS, VERIFIED))


def _size(path: Path) -> int:
    return sum(one.stat().st_size for one in (path, *path.rglob("*")) if one.is_file())
