"""The sections of the config that tasks add keys to."""

from collections.abc import Set
from typing import TYPE_CHECKING, Any

from pydantic import create_model

from convpipe.components.models.settings import ModelSettings
from convpipe.components.settings import Settings
from convpipe.components.tasks import TASKS
from convpipe.components.tasks.base.task import Task


def _with_keys_of_tasks(section: str, base: type[Settings]) -> Any:
    added = dict.fromkeys(task.settings[section] for task in reversed(TASKS.values()) if section in task.settings)
    return create_model(f"{section.title()}Section", __base__=(*added, base))


if TYPE_CHECKING:
    ModelSection = ModelSettings
    EvaluateSection = Settings
else:
    ModelSection = _with_keys_of_tasks("model", ModelSettings)
    EvaluateSection = _with_keys_of_tasks("evaluate", Settings)


def check_keys(task: Task, name: str, section: Settings) -> None:
    """Raise ValueError for a key that only other tasks heed."""
    for key in section.model_dump(exclude_defaults=True):
        owners = [one for one in TASKS.values() if name in one.settings and key in _own_keys(one.settings[name])]
        if owners and not (name in task.settings and key in task.settings[name].model_fields):
            remedy = f"Leave it out, or set `task: {owners[0].name}`"
            raise ValueError(f"{name}.{key} has no meaning for the task '{task.name}'. {remedy}")


def _own_keys(settings: type[Settings]) -> Set[str]:
    return settings.model_fields.keys() - ModelSettings.model_fields.keys()


def model_files(task: Task) -> dict[str, str]:
    """The task's own keys under `model` that name a file, each with an example."""
    return getattr(task.settings.get("model"), "files", {})
