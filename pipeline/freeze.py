"""The start of a run: fixing its config, its list of files and its device."""

import errno
from dataclasses import replace
from pathlib import Path

from convpipe.components.data.corrections import read_corrections, with_corrections
from convpipe.components.data.examples import LISTING_FILE, Finding, Listing, content_id, file_id
from convpipe.components.data.model_labels import marked
from convpipe.components.data.readers import scan
from convpipe.components.data.source import CORRECTIONS, Source
from convpipe.components.data.storage.archives import is_archive, unpack
from convpipe.components.data.storage.buckets import is_url, mirror
from convpipe.components.errors import InputError
from convpipe.components.files import compressed, to_json_lines, write_packed
from convpipe.components.inference.formats import FORMATS
from convpipe.components.models.settings import RUN_PREFIX, SERVING
from convpipe.components.models.user_code import short_name, source_files
from convpipe.components.ops import images
from convpipe.components.registry.folder import ServingFolder
from convpipe.components.runtime.devices import gpu_ids
from convpipe.components.runtime.extras import require_extra
from convpipe.components.tasks import TASKS, plugged_in, task_named
from convpipe.components.terminal import progress
from convpipe.components.version import __version__
from convpipe.pipeline.config import Config, validated, written_keys
from convpipe.pipeline.fingerprints import hash_files
from convpipe.pipeline.memory import remembered_for, served_classes, served_model
from convpipe.pipeline.parents import with_parent
from convpipe.pipeline.runs import Run, new_run_id
from convpipe.pipeline.workspace import Workspace


def freeze(config: Config, workspace: Workspace, quiet: bool = False, will_split: bool = True) -> Run:
    for name in config.export.portable:
        require_extra(FORMATS[name].engine, f"export.formats: {name}")
    if config.train.tensorboard:
        require_extra("tensorboard", "train.tensorboard")
    if config.mlflow.uri:
        require_extra("mlflow", "mlflow.uri")
    target = config.data.path
    if is_url(target):
        workspace.create()
        target = str(mirror(target, workspace.root / "unpacked" / content_id(target.encode())))
    if is_archive(target):
        workspace.create()
        target = str(unpack(Path(target), workspace.root / "unpacked" / _file_id(Path(target), workspace)))
    source = Source(
        target,
        config.data.group_by,
        config.data.kind,
        config.task and task_named(config.task).labels.label_type,
        config.data.empty_images,
        config.data.format,
    )
    listing = scan(source)
    written = written_keys(config)
    config = complete(config, listing, workspace)
    weights = config.model.weights_file
    is_file = bool(weights and Path(weights).is_file())
    if weights and not Path(weights).exists() and not weights.startswith(RUN_PREFIX):
        raise InputError(
            f"model.weights: {weights} does not exist. Give imagenet, none, serving, an export or a .safetensors file."
        )
    if not quiet:
        progress.say(f"{config.name}: task {config.task}, format {listing.format}, from {config.data.path}", "bold")
    workspace.create()
    listing = _identified(listing, source.root, workspace)
    if files_of_a_model := source.model_labels:
        listing = replace(listing, entries=marked(listing.entries, files_of_a_model))
    key = _store(_corrected(listing, source.root, corrections_path(config, workspace)), workspace)
    files = {weights: _file_id(Path(weights), workspace)} if weights and is_file else {}
    files |= {path: _file_id(Path(path), workspace) for path in config.model_files}
    if (network := config.model.network) and ":" in network:
        files[network] = f"{short_name(network)} ({_code_id(network, workspace)})"
    if (task := str(config.task)) not in TASKS:
        files[task] = f"{task} ({_code_id(plugged_in(task), workspace)})"
    run = Run(
        new_run_id(),
        config,
        _device(config.train.device),
        str(source.root),
        key,
        files,
        release=__version__,
        written=written,
    )
    run.in_service = ServingFolder(Path(str(config.push.to))).in_service()
    run.served_classes, run.served_model = served_classes(run, listing, workspace), served_model(run, workspace)
    if config.model.weights == SERVING or (weights and not is_file):
        run = with_parent(run, workspace)
    run.remembered = remembered_for(run, workspace) if will_split else None
    return run


def complete(config: Config, listing: Listing, workspace: Workspace) -> Config:
    """Fill in what follows from the data."""
    values = config.model_dump(mode="json")
    values["task"] = config.task or listing.task
    values["name"] = config.title
    if config.augment is None:
        values["augment"] = task_named(values["task"]).preprocessor.augment_for(listing.modality)
    values["push"]["to"] = str(serving_folder(config, workspace))
    return validated(values)


def serving_folder(config: Config, workspace: Workspace) -> Path:
    return Path(config.push.to or workspace.root / "serving" / config.title)


def corrections_path(config: Config, workspace: Workspace) -> Path:
    """Not inside the workspace, which people delete and do not commit."""
    return Path(config.data.corrections or workspace.root.parent / f"{config.title}{CORRECTIONS}")


def _corrected(listing: Listing, root: Path, path: Path) -> Listing:
    corrections, findings = list(read_corrections(path).values()), list(listing.findings)
    if not corrections:
        return listing
    present = {entry.id for entry in listing.entries}
    for one in [one for one in corrections if one.was is None and one.labels and one.id not in present]:
        if not (root / one.path).is_file() or file_id(root / one.path) != one.id:
            corrections.remove(one)
            message = (
                f"It was labelled in a review, and is gone or changed. Restore it, or delete its line in {path.name}."
            )
            findings.append(Finding("correction", one.path, message))
    return with_corrections(replace(listing, findings=findings), corrections)


def _file_id(path: Path, workspace: Workspace) -> str:
    content = hash_files(path, [""], workspace.root / "hashes")[""]
    if isinstance(content, OSError):
        raise InputError(f"{path}: it cannot be opened ({content.strerror}). Check the file.")
    return content


def _code_id(name: str, workspace: Workspace) -> str:
    return content_id("".join(_file_id(path, workspace) for path in source_files(name)).encode())[:12]


def _identified(listing: Listing, root: Path, workspace: Workspace) -> Listing:
    """The listing with the content id of every file."""
    entries, findings = [], list(listing.findings)
    names = [entry.name for entry in listing.entries]
    ids = hash_files(root, names, workspace.root / "hashes", images.MAX_BYTES)
    for entry in listing.entries:
        content = ids[entry.name]
        if isinstance(content, str):
            entries.append(replace(entry, id=content))
        else:
            cause = (
                images.TOO_MANY_BYTES if content.errno == errno.EFBIG else f"it cannot be opened ({content.strerror})"
            )
            findings.append(Finding.unreadable(entry.name, cause))
    # Where a container lies enters no key.
    containers = {
        Path(name).name if Path(name).is_absolute() else name: _file_id(root / name, workspace)
        for name in listing.containers
    }
    return replace(listing, entries=entries, findings=findings, containers=containers)


def _store(listing: Listing, workspace: Workspace) -> str:
    text = b"".join(to_json_lines(listing, "entries"))
    key = content_id(text)[:16]
    path = workspace.artifact("listing", key) / LISTING_FILE
    if not path.exists() or path.read_bytes() != compressed(text):
        write_packed(path, text)
    return key


def _device(wanted: str) -> str:
    return wanted if wanted != "auto" else "gpu" if gpu_ids() else "cpu"
