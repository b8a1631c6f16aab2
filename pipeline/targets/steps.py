"""What every scheduler is told: the steps of a run, and where its files are."""

import json
import os
import re
from dataclasses import dataclass
from pathlib import Path

from convpipe.components.settings.cluster import ClusterSettings
from convpipe.pipeline.config import Config
from convpipe.pipeline.freeze import serving_folder
from convpipe.pipeline.stages import STAGES
from convpipe.pipeline.workspace import Workspace


@dataclass(frozen=True)
class Step:
    name: str
    arguments: list[str]  # of `convpipe`, but for --run
    gpus: int = 0
    workers: int = 1


@dataclass(frozen=True)
class Steps:
    config: Config
    workspace: Workspace
    cron: str | None

    @property
    def cluster(self) -> ClusterSettings:
        return self.config.cluster

    @property
    def name(self) -> str:
        """The run's name as a valid host name, with room for suffixes."""
        name = re.sub("[^a-z0-9]+", "-", self.config.title.lower())
        return f"convpipe-{name[:24]}".replace("--", "-").rstrip("-")

    def in_order(self) -> list[Step]:
        # The step that freezes has no GPU to look at, so the device is fixed here.
        values = self.config.model_dump(mode="json", exclude_defaults=True)
        values["train"] = values.get("train", {}) | {"device": "gpu" if self.cluster.gpus else "cpu"}
        place = f"--workspace={self.workspace.root}"
        steps = [Step("freeze", ["stage", "freeze", place, f"--config={json.dumps(values)}"])]
        for stage in STAGES:
            gpus = self.cluster.gpus if stage.has_workers else min(self.cluster.gpus, int(stage.uses_gpu))
            workers = self.cluster.workers if stage.has_workers else 1
            steps.append(Step(stage.name, ["stage", stage.name, place], gpus, workers))
        return steps

    def image(self, step: Step) -> str:
        return self.cluster.gpu_image if step.gpus else self.cluster.image

    def paths(self) -> list[Path]:
        """The paths that every step must be able to read."""
        model = self.config.model
        named = (
            self.config.data.path,
            model.weights_file or "",
            *self.config.model_files,
            (model.network or "").rpartition(":")[0],
        )
        return [
            self.workspace.root,
            serving_folder(self.config, self.workspace),
            *(Path(one) for one in named if one.startswith("/")),
        ]

    def mount(self) -> Path:
        common = Path(os.path.commonpath(self.paths()))
        return Path(self.cluster.mount or (common if len(common.parts) > 1 else self.workspace.root))
