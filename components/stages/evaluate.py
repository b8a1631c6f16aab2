"""Calibrate on the validation split, then measure on the test split, along the export's path and on the originals."""

import keras

from components import progress
from components.data.examples import Index, Split
from components.files import read_json, write_json
from components.report.evaluation import describe_outcome
from components.serving.answering import answer_examples
from components.serving.graph import ServingGraph
from components.stages.job import Job, Summary
from components.tasks import task_named
from components.tasks.task import Calibration, Evaluation, Outcome, Plan


def run(job: Job) -> Summary:
    index, plan = Index.load(job.inputs["validate"]), read_json(job.inputs["build"] / "plan.json", Plan)
    task = task_named(plan.task)
    model = keras.saving.load_model(job.inputs["train"] / "model.keras", compile=False)
    graph = ServingGraph(model, task.method(plan), task.uncalibrated)

    def outcome(split: Split, calibration: Calibration) -> Outcome:
        graph.calibrate(calibration)
        examples = index.split(split)
        return Outcome(examples, answer_examples(graph, graph.canvas, examples, job.packs), plan.classes, calibration)

    calibration = task.calibrate(outcome("validation", task.uncalibrated))
    validation, test = outcome("validation", calibration), outcome("test", calibration)
    evaluation = Evaluation(calibration, task.measure(validation), task.measure(test))
    write_json(job.output / "evaluation.json", evaluation, indent=2)
    progress.note("test " + ", ".join(f"{name} {evaluation.test[name]:.3f}" for name in task.headline))
    blocks = describe_outcome(task, test, {"test": evaluation.test, "validation": evaluation.validation}, job.packs)
    return Summary(blocks, {"validation_metrics": evaluation.validation, "metrics": evaluation.test})
