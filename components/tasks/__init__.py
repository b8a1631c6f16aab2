"""The table of tasks. A task imports each of its parts when that is first used."""

from pkgutil import resolve_name

from convpipe.components.errors import InputError
from convpipe.components.runtime.plugins import installed
from convpipe.components.runtime.startup import start_tensorflow
from convpipe.components.tasks import classify, detect, face, landmarks, localize, multilabel, style
from convpipe.components.tasks.base.task import Task

TASKS = {
    task.name: task
    for task in (classify.TASK, multilabel.TASK, detect.TASK, localize.TASK, landmarks.TASK, face.TASK, style.TASK)
}


def task_named(name: str) -> Task:
    task: Task = TASKS.get(name) or resolve_name(plugged_in(name))
    return task


def plugged_in(name: str) -> str:
    """The "module:name" of a task that another package brings."""
    if name not in installed("tasks"):
        raise InputError(f"The task '{name}' is not installed. Install the package that brings it.")
    start_tensorflow()  # its one file may import it
    return installed("tasks")[name]
