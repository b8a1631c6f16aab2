"""Calibrate on the validation split, then measure on the test split, along the export's path and on the originals."""

from collections.abc import Sequence

import keras

from components import progress
from components.data.examples import Example
from components.errors import InputError, suggest
from components.files import read_json, write_json
from components.report.evaluation import describe_outcome
from components.report.suspects import describe_suspects
from components.serving.answering import answer_examples
from components.serving.graph import ServingGraph
from components.stages.job import Job, Summary
from components.tasks import task_named
from components.tasks.settings import EvaluateSettings
from components.tasks.task import Calibration, Evaluation, Metrics, Outcome, Plan, Task

MOST_SEARCHED = 5000  # training images, for label errors


def run(job: Job, evaluate: EvaluateSettings) -> Summary:
    index, plan = job.unseen_index(), read_json(job.inputs["build"] / "plan.json", Plan)
    task, training = task_named(plan.task), index.split("train")
    for name in evaluate.recall:
        if not any(name in example.labels.class_names() for example in index.split("validation")):
            raise InputError(
                f"evaluate.recall: no validation image has the class '{name}'. {suggest(name, plan.classes)}"
            )
    model = keras.saving.load_model(job.inputs["train"] / "model.keras", compile=False)
    graph = ServingGraph(model, task.method(plan), task.uncalibrated(plan.classes))

    def outcome(examples: Sequence[Example], calibration: Calibration, exact: bool = True) -> Outcome:
        graph.calibrate(calibration)
        return Outcome(
            examples, answer_examples(graph, graph.method, examples, job.packs, exact), plan.classes, calibration
        )

    validation = outcome(index.split("validation"), task.uncalibrated(plan.classes))
    calibration = task.calibrate(validation, training, evaluate)
    if calibration != validation.calibration:
        validation = outcome(validation.examples, calibration)
    test = outcome(index.split("test"), calibration)
    evaluation = Evaluation(calibration, task.measure(validation), task.measure(test), task.by_class(test))
    write_json(job.output / "evaluation.json", evaluation, indent=2)

    baselines = task.baselines(training, test)
    for title, metrics in {"test": evaluation.test, **baselines}.items():
        progress.note(_headline(title, metrics, task))
    blocks = describe_outcome(
        task, test, {"test": evaluation.test, "validation": evaluation.validation, **baselines}, job.packs
    )
    blocks += graph.method.explain(model, test, job.packs)
    if task.has_labels_to_doubt:
        searched = [validation, test, outcome(training[:MOST_SEARCHED], calibration, exact=False)]
        suspects, count = (
            [one for part in searched for one in task.suspects(part)],
            sum(len(p.examples) for p in searched),
        )
        blocks += describe_suspects(suspects, count, task, job.packs, plan.classes)
    return Summary(blocks, {"validation_metrics": evaluation.validation, "metrics": evaluation.test})


def _headline(title: str, metrics: Metrics, task: Task) -> str:
    asked = [name for name in metrics if name.startswith("asked_")]
    return f"{title}: " + ", ".join(f"{name} {metrics[name]:.3f}" for name in (*task.headline, *asked))
