"""What a run takes over from earlier ones: the splits of known pictures, and the served classes and network.

Each is an input of a stage. A run changes them by its own work, so a later run on the same files takes the inputs
that the first one had; otherwise nothing would ever be cached.
"""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from convpipe.components.data.classes import in_order
from convpipe.components.data.examples import Index, Listing, file_id
from convpipe.components.data.pictures import PICTURES, Pictures
from convpipe.components.data.storage.repair import repair
from convpipe.components.errors import Damaged, InputError
from convpipe.components.files import read_cache, read_json, write_json
from convpipe.components.inference.training_data import read_pictures
from convpipe.components.registry.folder import ServingFolder
from convpipe.components.stages.job import SUMMARY, Summary
from convpipe.pipeline.runs import Run, newest_first
from convpipe.pipeline.workspace import Workspace


def remembered_for(run: Run, workspace: Workspace) -> str | None:
    """Store beside the listing the pictures that are known when it is first run, and give their id."""
    path = workspace.artifact("listing", run.listing) / PICTURES
    with workspace.lock("pictures"):
        if (pictures := read_cache(path, Pictures)) is None:
            exports = [*ServingFolder(Path(str(run.config.push.to))).exports().values()][-1:]
            pictures = Pictures()
            for export in (*exports, *map(Path, filter(None, [run.parent]))):
                with suppress(InputError):  # the stage that needs the export says what is wrong with it
                    pictures |= read_pictures(export) or Pictures()
            write_json(path, pictures := pictures | known_pictures(workspace))
    return file_id(path)[:16] if pictures.by_id else None


def remember(validated: Path, workspace: Workspace) -> None:
    """Add the pictures of a validate artifact to the workspace's."""
    with workspace.lock("pictures"):
        write_json(workspace.root / PICTURES, known_pictures(workspace) | read_json(validated / PICTURES, Pictures))


def known_pictures(workspace: Workspace) -> Pictures:
    """If the workspace's file is damaged, or it is from before there was one, they come from its runs."""
    if pictures := read_cache(workspace.root / PICTURES, Pictures):
        return pictures
    pictures = Pictures()
    for folder in dict.fromkeys(run.artifact("validate", workspace) for run in newest_first(workspace)):
        with suppress(Damaged):
            pictures = (read_cache(folder / PICTURES, Pictures) or _from_the_index(folder, workspace)) | pictures
    return pictures


def served_classes(run: Run, listing: Listing, workspace: Workspace) -> list[str] | None:
    """The classes of the newest version, whose numbers clients rely on."""
    served = ServingFolder(Path(str(run.config.push.to))).classes()
    for other in newest_first(workspace):
        if (other.listing, other.config.task, other.config.data.classes) == (
            run.listing,
            run.config.task,
            run.config.data.classes,
        ):
            summary = read_cache(other.artifact("validate", workspace) / SUMMARY, Summary)
            classes = summary.result["data"]["classes"] if summary else None
            if classes is not None and (
                run.config.data.classes or in_order(classes, served or listing.classes) == classes
            ):
                return other.served_classes
    return served or None


def served_model(run: Run, workspace: Workspace) -> tuple[str, tuple[int, ...]] | None:
    """The network and input size of the newest version, which a config that names none keeps."""
    if run.config.model.network or run.config.model.weights not in (None, "imagenet") or run.has_minutes:
        return None
    for other in newest_first(workspace):
        is_alike = (other.listing, other.config.model, other.has_minutes) == (run.listing, run.config.model, False)
        if is_alike and other.key_of("build") and other.release:
            return other.served_model
    spec = ServingFolder(Path(str(run.config.push.to))).spec()
    return (
        (spec.name, spec.input_size) if spec and spec.task == run.config.task and spec.weights == "imagenet" else None
    )


def _from_the_index(folder: Path, workspace: Workspace) -> Pictures:
    examples = Index.load(folder).examples
    repair(workspace.packs)
    records = workspace.packs.find({example.record.id for example in examples})
    stored = [replace(one, record=records[one.record.id]) for one in examples if one.record.id in records]
    return Pictures.of(stored, {}, workspace.packs)
