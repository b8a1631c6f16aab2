"""Validated data, written in another format."""

from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from types import ModuleType

from convpipe.components.data.examples import Index
from convpipe.components.data.model_labels import ModelLabelled, ModelLabels
from convpipe.components.data.source import MODEL_LABELS
from convpipe.components.data.writers import WRITERS, writer_for
from convpipe.components.data.writers.dataset import Dataset
from convpipe.components.errors import InputError, require_known
from convpipe.components.files import require_writable, write_json
from convpipe.components.tasks import task_named
from convpipe.components.terminal import progress
from convpipe.pipeline.config import Config
from convpipe.pipeline.freeze import freeze
from convpipe.pipeline.result import Result
from convpipe.pipeline.runner import execute
from convpipe.pipeline.stages import stages_until
from convpipe.pipeline.workspace import Workspace


def convert_data(config: Config, name: str, folder: Path, workspace: Workspace) -> Result:
    require_known("format", name, WRITERS)
    require_empty(folder)
    run = freeze(config, workspace)
    labels = task_named(str(run.config.task)).labels
    if labels.has_identities:
        raise InputError(f"The task '{run.config.task}' keeps no names. Convert its data with --set task=classify.")
    if folder.resolve().is_relative_to(Path(run.data_root).resolve()):
        raise InputError(
            f"{folder}: it lies inside the data, which would then hold each image twice. Choose another --output."
        )
    writer = writer_for(name, labels.label_type)
    result = execute(run, stages_until("validate"), workspace)
    index = Index.load(run.artifact("validate", workspace))
    if index.examples[0].record.shape and name != "folders":
        raise InputError(f"{index.examples[0].record.modality.title()}s can only be written as folders.")
    if name in ("yolo", "label_studio") and any(box.is_optional for one in index.examples for box in one.labels.boxes):
        progress.note(f"{name} cannot mark crowds or difficult objects, so they become ordinary boxes")
    read = workspace.packs.original
    write_dataset(
        writer, Dataset(labels.label_type, index.classes, index.examples, lambda one: read(one.record)), folder
    )
    return result


def write_dataset(writer: ModuleType, data: Dataset, folder: Path) -> None:
    """The folder appears whole, or not at all."""
    require_writable(folder.parent)
    with TemporaryDirectory(dir=folder.parent, prefix=".") as scratch:
        (draft := Path(scratch, "draft")).mkdir()
        writer.write(data, draft)
        marked = [
            ModelLabelled(*data.written[one], replace(one.labels, frame=(one.record.width, one.record.height)))
            for one in data.examples
            if one.labels.by_model
        ]
        if marked:
            write_json(draft / MODEL_LABELS, ModelLabels(data.label_type, marked))
        require_empty(folder)
        draft.rename(folder)


def require_empty(folder: Path) -> None:
    if folder.is_symlink() or (folder.exists() and (not folder.is_dir() or any(folder.iterdir()))):
        raise InputError(f"{folder}: it exists, and nothing is replaced. Choose another --output.")
