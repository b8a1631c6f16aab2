"""Calibrate on the validation split, then measure on the test split, along the export's path and on the originals."""

from collections.abc import Sequence
from dataclasses import replace

import keras

from components import progress
from components.data.examples import Example
from components.files import write_json
from components.report.evaluation import describe_outcome
from components.report.suspects import describe_suspects
from components.serving.answering import answer_examples, answer_roughly
from components.serving.graph import ServingGraph
from components.serving.manifest import KERAS_FILE
from components.stages.job import Job, Summary
from components.tasks import task_named
from components.tasks.settings import EvaluateSettings
from components.tasks.task import Calibration, Evaluation, Outcome

MOST_SEARCHED = 5000  # training images, for label errors


def run(job: Job, evaluate: EvaluateSettings) -> Summary:
    index, plan = job.unseen_index(), job.plan()
    task, training = task_named(plan.task), index.split("train")
    evaluate.check(index.split("validation"), plan.classes)
    model = keras.saving.load_model(job.inputs["train"] / KERAS_FILE, compile=False)
    graph = ServingGraph(model, task.method(plan), task.uncalibrated(plan.classes))

    def outcome(examples: Sequence[Example], calibration: Calibration) -> Outcome:
        graph.calibrate(calibration)
        return Outcome(examples, answer_examples(graph, graph.method, examples, job.packs), plan.classes, calibration)

    validation = outcome(index.split("validation"), task.uncalibrated(plan.classes))
    calibration = task.calibrate(validation, training, evaluate)
    if calibration != validation.calibration:
        validation = outcome(validation.examples, calibration)
    test = outcome(index.split("test"), calibration)
    evaluation = Evaluation(calibration, task.measure(validation), task.measure(test), task.by_class(test))
    write_json(job.output / "evaluation.json", evaluation, indent=2)

    baselines = task.baselines(training, test)
    for title, metrics in {"test": evaluation.test, **baselines}.items():
        progress.note(f"{title}: " + ", ".join(f"{name} {value:.3f}" for name, value in task.in_brief(metrics).items()))
    blocks = describe_outcome(
        task, test, {"test": evaluation.test, "validation": evaluation.validation, **baselines}, job.packs
    )
    blocks += graph.method.explain(model, test, job.packs)
    if task.has_labels_to_doubt:
        some = training[:MOST_SEARCHED]
        searched = [
            validation,
            test,
            replace(test, examples=some, answers=answer_roughly(graph, graph.kind, some, job.packs)),
        ]
        suspects, count = (
            [one for part in searched for one in task.suspects(part)],
            sum(len(p.examples) for p in searched),
        )
        blocks += describe_suspects(suspects, count, task, job.packs, plan.classes)
    return Summary(blocks, {"validation_metrics": evaluation.validation, "metrics": evaluation.test})
