"""The table of tasks. Importing a task does not import TensorFlow; asking it for a method does."""

from pkgutil import resolve_name
from typing import Any

from components.inputs import KINDS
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
    task: Task = resolve_name(TASKS[name])()
    return task


def default_augment(task: Task, kind: str) -> list[Any]:
    return KINDS[kind].default_augment or task.default_augment
