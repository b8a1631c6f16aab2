"""What a stage is given, and what it gives back."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from components.cluster import ClusterSettings
from components.data.examples import Finding, Index
from components.data.packs import Packs
from components.figures.blocks import Block
from components.files import read_json
from components.serving.manifest import read_trained_on
from components.tasks.task import Plan

PLAN, RECIPE, SUMMARY = "plan.json", "recipe.json", "summary.json"
CHECKPOINTS = "checkpoints"  # the one folder of a stage's output that survives a restart


@dataclass(frozen=True)
class Job:
    key: str
    inputs: dict[str, Path]  # the artifacts of earlier stages, by stage
    output: Path
    packs: Packs
    data_root: Path
    parent: Path | None = None  # the export that `model.weights` means
    cluster: ClusterSettings = field(default_factory=ClusterSettings)
    is_worker: bool = False  # one of several processes

    def plan(self) -> Plan:
        return read_json(self.inputs["build"] / PLAN, Plan)

    def unseen_index(self) -> Index:
        """The validated examples, without the held-out ones that a warm start's ancestors trained on."""
        return Index.load(self.inputs["validate"]).new_to(read_trained_on(self.inputs["build"]))


@dataclass(frozen=True)
class Summary:
    blocks: list[Block] = field(default_factory=list)  # its part of the report
    result: dict[str, Any] = field(default_factory=dict)  # its part of the run's result
    findings: list[Finding] = field(default_factory=list)
    action: str | None = None  # what a stage that has no artifact changed, if anything
    refusal: str | None = None  # why it left things as they were
