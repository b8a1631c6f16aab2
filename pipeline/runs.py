"""The record of a run."""

import secrets
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from operator import attrgetter
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field

from convpipe.components.errors import InputError
from convpipe.components.files import read_cache, write_json
from convpipe.components.metrics.values import Metrics
from convpipe.components.training.history import HISTORY, History
from convpipe.pipeline.artifacts import Lineage
from convpipe.pipeline.config import Config
from convpipe.pipeline.workspace import Workspace

FORMAT_VERSION = 1
WRITTEN = "written.json"
RESOLVED = ("device", "remembered", "served_classes", "served_model", "has_minutes")  # stages take these like settings


@dataclass(frozen=True)
class WrittenKeys:
    keys: list[str]
    format_version: int = 1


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
    remembered: str | None = None  # see `pipeline.memory`
    served_classes: list[str] | None = None
    served_model: tuple[str, tuple[int, ...]] | None = None
    release: str | None = None  # of convpipe; 0.1 states none

    stages: list[StageRecord] = field(default_factory=list)
    status: Literal["unfinished", "done", "refused", "failed", "pruned"] = "unfinished"
    message: str | None = None
    metrics: Metrics | None = None
    validation_metrics: Metrics | None = None
    pushed: str | None = None
    format_version: int = FORMAT_VERSION
    # The dotted keys that the user wrote. They go to a file of their own when a newly frozen run is saved.
    written: Annotated[list[str] | None, Field(exclude=True)] = None

    def setting(self, key: str) -> Any:
        return attrgetter(key)(self if key in RESOLVED else self.config)

    def settings(self) -> dict[str, Any]:
        """All of them as plain values, by dotted key."""
        return dict(flatten(self.config.model_dump(mode="json"))) | {"device": self.device}

    def shown_settings(self) -> dict[str, Any]:
        """For a report or a tracker. A runner's options may be secret."""
        return {key: one for key, one in self.settings().items() if one is not None and not key.startswith("cluster.")}

    def key_of(self, stage: str) -> str | None:
        return next((record.key for record in self.stages if record.name == stage), None)

    def artifact(self, stage: str, workspace: Workspace) -> Path:
        """It does not exist if the run never got there."""
        return workspace.artifact(stage, self.key_of(stage) or "none")

    def made_with(self, workspace: Workspace) -> dict[str, Lineage]:
        """By stage, the lineages of the artifacts that it made or took, and that are still there."""
        folders = {record.name: workspace.artifact(record.name, record.key) for record in self.stages}
        return {stage: lineage for stage, folder in folders.items() if (lineage := Lineage.load(folder))}

    def folder(self, workspace: Workspace) -> Path:
        return workspace.runs / self.id

    def report(self, workspace: Workspace) -> Path:
        return self.folder(workspace) / "report.html"

    def history(self, workspace: Workspace) -> History | None:
        """None if it did not train, or `gc` has removed that."""
        return read_cache(self.artifact("train", workspace) / HISTORY, History)

    @property
    def has_minutes(self) -> bool:
        """Only where a network is yet to be chosen does a budget in time change which."""
        return self.config.train.minutes is not None and self.config.model.network is None

    @property
    def started(self) -> float:
        """In seconds since the epoch, rounded down."""
        return datetime.strptime(self.id[:15], "%Y%m%d-%H%M%S").replace(tzinfo=UTC).timestamp()

    def save(self, workspace: Workspace) -> None:
        write_json(self.folder(workspace) / "run.json", self, indent=2)
        if self.written is not None:
            write_json(self.folder(workspace) / WRITTEN, WrittenKeys(self.written), indent=2)

    def stored_keys(self, workspace: Workspace) -> list[str] | None:
        """`written`, as it was saved. Runs of convpipe 0.1 have none."""
        written = read_cache(self.folder(workspace) / WRITTEN, WrittenKeys)
        return written.keys if written else None


def new_run_id() -> str:
    """Ids sort by the time at which they were made."""
    now = datetime.now(UTC)
    return f"{now:%Y%m%d-%H%M%S}-{now.microsecond // 3907:02x}{secrets.token_hex(2)}"


def newest_first(workspace: Workspace) -> Iterator[Run]:
    for path in sorted(workspace.runs.glob("*/run.json"), reverse=True):
        if run := read_cache(path, Run):  # one that is damaged, or from a later version, must not stop this one
            yield run


def unreadable_runs(workspace: Workspace, readable: Iterable[Run]) -> list[Path]:
    return sorted(
        {path.parent for path in workspace.runs.glob("*/run.json")} - {run.folder(workspace) for run in readable}
    )


def find_run(text: str, workspace: Workspace) -> Run:
    """The run with that id, or the only one whose id starts or ends so."""
    found = [run for run in newest_first(workspace) if run.id.startswith(text) or run.id.endswith(text)]
    if len(found) != 1:
        raise InputError(
            f"'{text}' names {len(found) or 'no'} runs in {workspace.root}. `convpipe runs` lists the ids."
        )
    return found[0]


def flatten(values: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in values.items():
        if isinstance(value, dict):
            yield from flatten(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value
