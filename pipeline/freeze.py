"""The start of a run: fixing its config, its list of files and its device."""

import os
import re
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

from components import progress
from components.data.examples import Finding, Listing, content_id, file_id
from components.data.readers import scan
from components.data.source import Source
from components.errors import InputError
from components.files import replacing, to_json
from components.ops import images
from components.tasks import task_named
from pipeline.config import Config, validated
from pipeline.fingerprints import hash_files
from pipeline.runs import Run, new_run_id
from pipeline.workspace import Workspace


def freeze(config: Config, workspace: Workspace) -> Run:
    source = Source(config.data.path)
    listing = scan(source, config.data.format, config.task)
    config = complete(config, listing, workspace)
    weights = config.model.weights_file
    if weights and not Path(weights).is_file():
        raise InputError(f"model.weights: {weights} is not a file. Give imagenet, none, or a .safetensors file.")
    progress.say(f"{config.name}: task {config.task}, format {listing.format}, from {config.data.path}", "bold")
    workspace.create()
    key = _store(_identified(listing, source.root, workspace), workspace)
    files = {weights: file_id(Path(weights))} if weights else {}
    return Run(new_run_id(), config, _device(config.train.device), str(source.root), key, files)


def complete(config: Config, listing: Listing, workspace: Workspace) -> Config:
    """Fill in what follows from the data."""
    values = config.model_dump(mode="json")
    values["task"] = config.task or listing.task
    values["name"] = config.name or default_name(config.data.path)
    if config.augment is None:
        values["augment"] = task_named(values["task"]).default_augment
    values["push"]["to"] = config.push.to or str(workspace.root / "serving" / values["name"])
    return validated(values)


def default_name(target: str) -> str:
    source = Source(target)
    return re.sub(r"[^\w.-]+", "-", source.root.name.rpartition(":")[2]).strip(".-") or "model"


def _identified(listing: Listing, root: Path, workspace: Workspace) -> Listing:
    """The listing with the content id of every file."""
    entries, findings = [], list(listing.findings)
    names = [entry.name for entry in listing.entries]
    oversized = {name for name in names if _is_oversized(root / name)}
    ids = hash_files(
        root, [*(name for name in names if name not in oversized), *listing.containers], workspace.root / "hashes"
    )
    for entry in listing.entries:
        content = ids.get(entry.name)
        if isinstance(content, str):
            entries.append(replace(entry, id=content))
        else:
            cause = f"it cannot be opened ({content.strerror})" if content else images.TOO_MANY_BYTES
            findings.append(Finding.unreadable(entry.name, cause))
    containers = {}
    for name in listing.containers:
        if isinstance(content := ids[name], OSError):
            raise InputError(f"{root / name}: it cannot be opened ({content.strerror}). Check the file.")
        containers[Path(name).name if Path(name).is_absolute() else name] = content  # where it lies enters no key
    return replace(listing, entries=entries, findings=findings, containers=containers)


def _is_oversized(path: Path) -> bool:
    try:
        return path.stat().st_size > images.MAX_BYTES
    except OSError:
        return False


def _store(listing: Listing, workspace: Workspace) -> str:
    text = to_json(listing)
    key = content_id(text)[:16]
    path = workspace.artifact("listing", key) / "listing.json"
    if not path.exists():
        with replacing(path) as stream:
            stream.write(text)
    return key


def _device(wanted: str) -> str:
    """Asks the driver, since TensorFlow would take seconds to import."""
    if wanted != "auto":
        return wanted
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1") or not shutil.which("nvidia-smi"):
        return "cpu"
    listed = subprocess.run(["nvidia-smi", "--list-gpus"], capture_output=True, check=False)
    return "gpu" if listed.returncode == 0 and b"GPU" in listed.stdout else "cpu"
