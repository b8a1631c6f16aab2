"""The table of tasks. Importing a task does not import TensorFlow; asking it for a method does."""

from pkgutil import resolve_name
from typing import Any

from components.errors import InputError
from components.inputs import KINDS
from components.plugins import installed
from components.runtime import start_tensorflow
from components.tasks.task import Task

TASKS = {
    "classify": "components.tasks.classify.task:Classify",
    "detect": "components.tasks.detect.task:Detect",
    "localize": "components.tasks.localize.task:Localize",
    "landmarks": "components.tasks.landmarks.task:Landmarks",
    "face": "components.tasks.face.task:Face",
    "style": "components.tasks.style.task:Style",
}


def task_named(name: str) -> Task:
    task: Task = resolve_name(TASKS.get(name) or plugged_in(name))()
    return task


def plugged_in(name: str) -> str:
    """The "module:class" of a task that another package brings."""
    if name not in installed("tasks"):
        raise InputError(f"The task '{name}' is not installed. Install the package that brings it.")
    start_tensorflow()  # its one file may import it
    return installed("tasks")[name]


def default_augment(task: Task, kind: str) -> list[Any]:
    return KINDS[kind].default_augment or task.default_augment
