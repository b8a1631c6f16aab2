"""What a stage is given, and what it gives back."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from convpipe.components.data.examples import Finding
from convpipe.components.data.secrets import Secrets
from convpipe.components.data.storage.features import FeatureStore
from convpipe.components.data.storage.packs import Packs
from convpipe.components.figures.blocks import Answer, Block
from convpipe.components.settings.cluster import ClusterSettings
from convpipe.components.training.history import OnValidation

AUGMENTATIONS, SUMMARY = "recipe.json", "summary.json"
CHECKPOINTS = "checkpoints"  # the one folder of a stage's output that survives a restart


@dataclass(frozen=True)
class Job:
    key: str
    inputs: dict[str, Path]  # the artifacts of earlier stages, by stage
    output: Path
    packs: Packs
    features: FeatureStore
    secrets: Secrets
    data_root: Path
    parent: Path | None = None  # the export that `model.weights` means
    cluster: ClusterSettings = field(default_factory=ClusterSettings)
    is_worker: bool = False  # one of several processes
    on_validation: OnValidation | None = None


@dataclass(frozen=True)
class Summary:
    blocks: list[Block] = field(default_factory=list)  # its part of the report
    result: dict[str, Any] = field(default_factory=dict)  # its part of the run's result
    findings: list[Finding] = field(default_factory=list)
    action: str | None = None  # what a stage that has no artifact changed, if anything
    refusal: str | None = None  # why it left things as they were
    answers: list[Answer] = field(default_factory=list)  # for the top of the report
