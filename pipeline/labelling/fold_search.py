"""Label errors among the training images, for a task that has no probe: each half is judged by a model of the other."""

from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from convpipe.components.data.examples import Example, Finding, Index
from convpipe.components.files import read_cache, read_json, write_json
from convpipe.components.inference.manifest import load_keras_model
from convpipe.components.inference.predictor import Predictor
from convpipe.components.report.suspects import as_finding, ranked_suspects
from convpipe.components.runtime.startup import start_tensorflow
from convpipe.components.stages.job import SUMMARY, Job, Summary
from convpipe.components.stages.stored import EVALUATION, MODEL_SPEC, Evaluation
from convpipe.components.tasks import task_named
from convpipe.components.tasks.base.evaluator import EvalSet
from convpipe.components.tasks.base.spec import ModelSpec
from convpipe.components.terminal import progress
from convpipe.components.training.history import HISTORY, History
from convpipe.pipeline.runs import Run
from convpipe.pipeline.workspace import Workspace

FOLDS = 2
STEP_SHARE = 0.4  # of the run's steps, for each fold
VALIDATED = 20  # images; no checkpoint is worth choosing
FOUND = "suspects.json.gz"  # beside the run


@dataclass(frozen=True)
class Found:
    suspects: list[Finding]
    format_version: int = 1


def search_folds(run: Run, workspace: Workspace) -> list[Finding]:
    """For all splits, the likeliest first."""
    inputs = {stage: run.artifact(stage, workspace) for stage in ("validate", "augment", "build", "train", "evaluate")}
    spec, path = read_json(inputs["build"] / MODEL_SPEC, ModelSpec), run.folder(workspace) / FOUND
    if found := read_cache(path, Found):
        return found.suspects
    start_tensorflow()
    from convpipe.components.export.graph import ServingGraph
    from convpipe.components.stages import train

    task, index = task_named(spec.task), Index.load(inputs["validate"])
    if task.network(spec).has_vector_head or not task.reporter.finds_suspects:
        return read_json(inputs["evaluate"] / SUMMARY, Summary).findings
    calibration = read_json(inputs["evaluate"] / EVALUATION, Evaluation).calibration

    def predicted(folder: Path, examples: list[Example]) -> EvalSet:
        return Predictor(ServingGraph(load_keras_model(folder), spec, calibration), spec, calibration).evaluate(
            examples, workspace.packs
        )

    steps = max(1, round(STEP_SHARE * read_json(inputs["train"] / HISTORY, History).steps))
    settings = run.config.train.model_copy(
        update={"steps": steps, "epochs": None, "minutes": None, "tensorboard": False}
    )
    training, eval_sets = (
        index.split("train"),
        [predicted(inputs["train"], [*index.split("validation"), *index.split("test")])],
    )
    with_labels = sorted(index.split("validation"), key=lambda example: not example.labels.class_names())[:VALIDATED]
    for fold in range(FOLDS):
        progress.say(
            f"Searching the training labels: model {fold + 1} of {FOLDS}. This is done once; --quick skips it.", "cyan"
        )
        with TemporaryDirectory() as scratch:
            others = [example for number, example in enumerate(training) if number % FOLDS != fold]
            replace(index, examples=others + with_labels).save(folder := Path(scratch))
            places = workspace.packs, workspace.features, workspace.secrets, Path(run.data_root)
            train.run(Job("", inputs | {"validate": folder}, folder, *places), run.config.seed, run.device, settings)
            eval_sets.append(predicted(folder, training[fold::FOLDS]))
    suspects = list(map(as_finding, ranked_suspects(task, eval_sets, set(index.reviewed))))
    write_json(path, Found(suspects))
    return suspects
