"""Scoring frozen networks on the same folds."""

from collections.abc import Mapping
from dataclasses import replace

from convpipe.components.data.examples import Index
from convpipe.components.inference.manifest import load_keras_model
from convpipe.components.runtime.startup import on_device, start_tensorflow
from convpipe.components.tasks import task_named
from convpipe.components.tasks.base.spec import ModelSpec
from convpipe.pipeline.runs import Run
from convpipe.pipeline.workspace import Workspace


def score_on_folds(run: Run, spec: ModelSpec, folds: Mapping[str, int], workspace: Workspace) -> float | None:
    """`folds` is by content id. Each network draws its own from its features, and some of those are easier."""
    start_tensorflow()
    from convpipe.components.tasks.base.features import VectorFeatures

    everything = Index.load(run.artifact("validate", workspace)).examples
    examples = [replace(one, group=str(folds[one.record.id])) for one in everything if one.record.id in folds]
    with on_device(run.device):
        objective, model = task_named(spec.task).objective(spec), load_keras_model(run.artifact("build", workspace))
        vectors = VectorFeatures(model, objective.network, workspace.packs, workspace.features)
        found = objective.cross_validate(examples, vectors)
    return found.score if found else None
