"""The start of a run: fixing its config, its list of files and its device."""

import errno
from dataclasses import replace
from pathlib import Path

from components import progress
from components.data.archives import is_archive, unpack
from components.data.buckets import is_url, mirror
from components.data.examples import LISTING_FILE, Finding, Listing, content_id
from components.data.readers import scan
from components.data.source import Source
from components.errors import InputError
from components.extras import require_extra
from components.files import to_json, write_packed
from components.models.settings import RUN_PREFIX, SERVING
from components.models.user_code import short_name, source_files
from components.ops import images
from components.runtime import gpu_ids
from components.serving.folder import ServingFolder
from components.serving.portable import FORMATS
from components.tasks import TASKS, default_augment, plugged_in, task_named
from pipeline.config import Config, validated
from pipeline.fingerprints import hash_files
from pipeline.parents import with_parent
from pipeline.runs import Run, new_run_id
from pipeline.workspace import Workspace


def freeze(config: Config, workspace: Workspace, quiet: bool = False) -> Run:
    for name in config.export.portable:
        require_extra(FORMATS[name].extra, f"export.formats: {name}")
    if config.train.tensorboard:
        require_extra("tensorboard", "train.tensorboard")
    target = config.data.path
    if is_url(target):
        workspace.create()
        target = str(mirror(target, workspace.root / "unpacked" / content_id(target.encode())))
    if is_archive(target):
        workspace.create()
        target = str(unpack(Path(target), workspace.root / "unpacked" / _file_id(Path(target), workspace)))
    source = Source(target, config.data.group_by, config.data.kind, config.task and task_named(config.task).labels)
    listing = scan(source, config.data.format)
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
    key = _store(_identified(listing, source.root, workspace), workspace)
    files = {weights: _file_id(Path(weights), workspace)} if weights and is_file else {}
    if style := config.model.style:
        files[style] = _file_id(Path(style), workspace)
    if (network := config.model.network) and ":" in network:
        files[network] = f"{short_name(network)} ({_code_id(network, workspace)})"
    if (task := str(config.task)) not in TASKS:
        files[task] = f"{task} ({_code_id(plugged_in(task), workspace)})"
    run = Run(new_run_id(), config, _device(config.train.device), str(source.root), key, files)
    run.in_service = ServingFolder(Path(str(config.push.to))).in_service()
    return with_parent(run, workspace) if config.model.weights == SERVING or (weights and not is_file) else run


def complete(config: Config, listing: Listing, workspace: Workspace) -> Config:
    """Fill in what follows from the data."""
    values = config.model_dump(mode="json")
    values["task"] = config.task or listing.task
    values["name"] = config.title
    if config.augment is None:
        values["augment"] = default_augment(task_named(values["task"]), listing.kind)
    values["push"]["to"] = str(serving_folder(config, workspace))
    return validated(values)


def serving_folder(config: Config, workspace: Workspace) -> Path:
    return Path(config.push.to or workspace.root / "serving" / config.title)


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
    text = to_json(listing)
    key = content_id(text)[:16]
    path = workspace.artifact("listing", key) / LISTING_FILE
    if not path.exists():
        write_packed(path, text)
    return key


def _device(wanted: str) -> str:
    return wanted if wanted != "auto" else "gpu" if gpu_ids() else "cpu"
