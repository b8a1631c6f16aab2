import json
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import typer

from convpipe.components.data.classes import natural_order
from convpipe.components.data.naming import default_name
from convpipe.components.data.readers import scan
from convpipe.components.data.source import Source
from convpipe.components.data.storage.archives import is_archive, unpack
from convpipe.components.data.storage.buckets import is_url, mirror
from convpipe.components.tasks import task_named
from convpipe.components.tasks.sections import model_files
from convpipe.components.terminal.options import DataArgument
from convpipe.components.terminal.progress import counted, printable
from convpipe.pipeline.config import load_config

TEMPLATE = """\
# {found}
# Run it with `convpipe run THIS_FILE`. What is commented out is chosen from the data and the device.
name: {name}
task: {task}
seed: 0

data:
  path: {path}
  format: {format}
  splits: {{validation: 0.15, test: 0.15}}  # for the splits that the data does not bring
  split_seed: 0
  # classes: {classes}  # use only these
  # group_by: 'patient(\\d+)'  # a pattern on the path, or a CSV column: what it names stays in one split

# `flip` belongs here only if a mirrored image keeps its labels.
augment: {augment}

model:
  # name: {model}
{files}  # weights: imagenet  # or none; or serving, to carry on from the model in service
  # input_size: 224  # or [height, width]

train:
  # epochs: 10  # or steps, or minutes
  # batch_size: 16
  # optimizer: adamw  # or adam, momentum, sgd
  # learning_rate: 0.001

push:
  # to: ./serving  # the folder that TensorFlow Serving watches; default: in the workspace
  # {limit}  # a model that is worse is not pushed
"""


def init(
    data: DataArgument, name: Annotated[str | None, typer.Option("--task", help="Default: from the data.")] = None
) -> None:
    """Print a commented config for some data."""
    settings = load_config(data, {"task": name}).data
    path = settings.path
    with TemporaryDirectory() as scratch:
        local = str(mirror(path, Path(scratch) / "bucket")) if is_url(path) else path
        local = str(unpack(Path(local), Path(scratch) / "data")) if is_archive(local) else local
        listing = scan(
            Source(
                local,
                modality=settings.kind,
                wanted=name and task_named(name).labels.label_type,
                format=settings.format,
            )
        )
    task = task_named(name or listing.task)
    classes = natural_order(name for entry in listing.entries for name in entry.labels.class_names())
    found = (
        f"{counted(len(listing.entries), 'image')} of {counted(len(classes), task.labels.class_noun)}"
        if classes
        else "Data"
    )
    values = {
        "name": default_name(path),
        "path": path,
        "classes": classes[:3],
        "augment": task.preprocessor.augment_for(listing.modality),
    }
    # JSON is YAML, and quotes whatever a name holds.
    quoted = {key: printable(json.dumps(value, ensure_ascii=False)) for key, value in values.items()}
    facts = {"task": task.name, "format": listing.format, "model": task.models.default_name}
    facts["limit"] = (
        f"min: {{{task.evaluator.metrics.higher_is_better[0]}: 0.9}}"
        if task.evaluator.metrics.higher_is_better
        else f"max: {{{task.evaluator.metrics.monitor}: 1}}"
    )
    facts["files"] = "".join(f"  {key}: {example}\n" for key, example in model_files(task).items())
    print(TEMPLATE.format(found=f"{found} in the format '{listing.format}'.", **facts, **quoted), end="")
