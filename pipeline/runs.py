"""The record of a run."""

import secrets
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from operator import attrgetter
from pathlib import Path
from typing import Any, Literal

from pydantic import ValidationError

from components.errors import InputError
from components.files import read_json, write_json
from components.tasks.task import Metrics
from pipeline.config import Config
from pipeline.workspace import Workspace

FORMAT_VERSION = 1


@dataclass(frozen=True)
class StageRecord:
    name: str
    status: Literal["ran", "cached"]
    reason: str
    seconds: float
    path: str
    key: str


@dataclass
class Run:
    """The first fields are frozen before any stage runs."""

    id: str
    config: Config
    device: str
    data_root: str
    listing: str
    files: dict[str, str]  # the content ids of the files that settings name, by path
    parent: str | None = None  # the export that it starts from
    in_service: str | None = None  # what the serving folder held

    stages: list[StageRecord] = field(default_factory=list)
    status: Literal["unfinished", "done", "refused", "failed"] = "unfinished"
    message: str | None = None
    metrics: Metrics | None = None
    validation_metrics: Metrics | None = None
    pushed: str | None = None
    format_version: int = FORMAT_VERSION

    def setting(self, key: str) -> Any:
        return self.device if key == "device" else attrgetter(key)(self.config)

    def settings(self) -> dict[str, Any]:
        """All of them as plain values, by dotted key."""
        return dict(_flatten(self.config.model_dump(mode="json"))) | {"device": self.device}

    def key_of(self, stage: str) -> str | None:
        return next((record.key for record in self.stages if record.name == stage), None)

    def artifact(self, stage: str, workspace: Workspace) -> Path:
        """It does not exist if the run never got there."""
        return workspace.artifact(stage, self.key_of(stage) or "none")

    def folder(self, workspace: Workspace) -> Path:
        return workspace.runs / self.id

    def save(self, workspace: Workspace) -> None:
        write_json(self.folder(workspace) / "run.json", self, indent=2)


def new_run_id() -> str:
    """Sorts by time."""
    now = datetime.now(UTC)
    return f"{now:%Y%m%d-%H%M%S}-{now.microsecond // 3907:02x}{secrets.token_hex(2)}"


def newest_first(workspace: Workspace) -> Iterator[Run]:
    for path in sorted(workspace.runs.glob("*/run.json"), reverse=True):
        with suppress(ValidationError):  # one that another version wrote must not stop this one
            yield read_json(path, Run)


def find_run(text: str, workspace: Workspace) -> Run:
    """By its id, or by a start or an end of it that no other has."""
    found = [run for run in newest_first(workspace) if run.id.startswith(text) or run.id.endswith(text)]
    if len(found) != 1:
        raise InputError(
            f"'{text}' names {len(found) or 'no'} runs in {workspace.root}. `convpipe runs` lists the ids."
        )
    return found[0]


def _flatten(values: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in values.items():
        if isinstance(value, dict):
            yield from _flatten(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value
