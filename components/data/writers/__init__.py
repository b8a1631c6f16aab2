"""The table of writers. Each is a module with `TASKS`, the label types that it can hold, and `write(data, folder)`."""

from importlib import import_module
from types import ModuleType

from convpipe.components.errors import InputError, require_known

WRITERS = {
    "coco": "convpipe.components.data.writers.coco",
    "yolo": "convpipe.components.data.writers.yolo",
    "voc": "convpipe.components.data.writers.voc",
    "csv": "convpipe.components.data.writers.table",
    "folders": "convpipe.components.data.writers.folders",
    "label_studio": "convpipe.components.data.writers.label_studio",
}


def writer_for(name: str, task: str) -> ModuleType:
    writer = import_module(WRITERS[require_known("format", name, WRITERS)])
    if task not in writer.TASKS:
        able = [other for other, module in WRITERS.items() if task in import_module(module).TASKS]
        remedy = f"Choose from: {', '.join(able)}." if able else "No format can."
        raise InputError(f"The format '{name}' cannot hold the labels of the task '{task}'. {remedy}")
    return writer
