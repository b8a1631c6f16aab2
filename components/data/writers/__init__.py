"""The table of writers. Each is a module with the `LABEL_TYPES` that it can hold, and `write(data, folder)`."""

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


def writer_for(name: str, label_type: str) -> ModuleType:
    writer = import_module(WRITERS[require_known("format", name, WRITERS)])
    if label_type not in writer.LABEL_TYPES:
        able = [other for other, module in WRITERS.items() if label_type in import_module(module).LABEL_TYPES]
        remedy = f"Choose from: {', '.join(able)}." if able else "No format can."
        raise InputError(f"The format '{name}' cannot hold the labels of the task '{label_type}'. {remedy}")
    return writer
