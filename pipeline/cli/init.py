import json
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import typer

from components.data.archives import is_archive, unpack
from components.data.buckets import is_url, mirror
from components.data.classes import natural_order
from components.data.naming import default_name
from components.data.readers import scan
from components.data.source import Source
from components.progress import counted, printable
from components.tasks import default_augment, task_named
from pipeline.cli.options import DataArgument
from pipeline.config import load_config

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
        listing = scan(Source(local, kind=settings.kind, wanted=name and task_named(name).labels), settings.format)
    task = task_named(name or listing.task)
    classes = natural_order(name for entry in listing.entries for name in entry.labels.class_names())
    found = (
        f"{counted(len(listing.entries), 'image')} of {counted(len(classes), task.class_noun)}" if classes else "Data"
    )
    values = {
        "name": default_name(path),
        "path": path,
        "classes": classes[:3],
        "augment": default_augment(task, listing.kind),
    }
    # JSON is YAML, and quotes whatever a name holds.
    quoted = {key: printable(json.dumps(value, ensure_ascii=False)) for key, value in values.items()}
    facts = {"task": task.name, "format": listing.format, "model": task.usual_model}
    facts["limit"] = f"min: {{{task.figures[0]}: 0.9}}" if task.figures else f"max: {{{task.chosen_by}: 1}}"
    facts["files"] = "".join(f"  {key}: {example}\n" for key, example in task.model_files.items())
    print(TEMPLATE.format(found=f"{found} in the format '{listing.format}'.", **facts, **quoted), end="")
