"""Calibrate on the validation split, then measure on the test split, along the export's path and on the originals."""

import keras

from convpipe.components.data.examples import image_sizes
from convpipe.components.export.graph import RememberingGraph, ServingGraph
from convpipe.components.files import write_json
from convpipe.components.inference.manifest import KERAS_FILE
from convpipe.components.inference.predictor import Predictor
from convpipe.components.models.assembly import HEAD
from convpipe.components.report.evaluation import describe_evaluation
from convpipe.components.report.suspects import describe_suspects
from convpipe.components.settings import Settings
from convpipe.components.stages.job import Job, Summary
from convpipe.components.stages.stored import EVALUATION, Evaluation, load_spec, load_unseen_index
from convpipe.components.tasks import task_named
from convpipe.components.tasks.base.evaluator import EvalSet
from convpipe.components.tasks.base.features import VectorFeatures
from convpipe.components.tasks.base.prediction import unbatch
from convpipe.components.terminal import progress

MOST_SEARCHED = 5000  # training images, for label errors


def run(job: Job, evaluate: Settings) -> Summary:
    index, spec = load_unseen_index(job), load_spec(job)
    task, training = task_named(spec.task), index.split("train")
    evaluator, default = task.evaluator, task.evaluator.default_calibration(spec.classes)
    model = keras.saving.load_model(job.inputs["train"] / KERAS_FILE, compile=False)
    graph = ServingGraph(model, spec, default)
    remembering = RememberingGraph(graph) if graph.network.has_vector_head else graph
    validation = Predictor(remembering, spec, default).evaluate(index.split("validation"), job.packs)
    calibration = evaluator.calibrate(validation, training, evaluate)
    if calibration != default:
        graph.calibrate(calibration)
        validation = Predictor(remembering, spec, calibration).evaluate(validation.examples, job.packs)
    predictor = Predictor(remembering, spec, calibration)
    test = predictor.evaluate(index.split("test"), job.packs)

    searched, from_features = training[:MOST_SEARCHED], {}
    if graph.network.has_vector_head:  # the features of a backbone that stayed frozen are stored already
        vectors = VectorFeatures(model, graph.network, job.packs, job.features if spec.pretrained else None)
        from_features = evaluator.fit_to_features(vectors.of(searched), vectors.of(validation.examples))
    evaluation = Evaluation(
        calibration, evaluator.measure(validation), evaluator.measure(test), evaluator.by_class(test), from_features
    )
    write_json(job.output / EVALUATION, evaluation)

    baselines = task.reporter.baselines(training, test)
    for title, metrics in {"test": evaluation.test, **baselines}.items():
        names = (name for name in (*evaluator.metrics.headline, *evaluator.metrics.optional) if name in metrics)
        progress.note(f"{title}: " + ", ".join(f"{name} {metrics[name]:.3f}" for name in names))
    columns = {"test": evaluation.test, "validation": evaluation.validation, **baselines}
    blocks = describe_evaluation(task, test, columns, job.packs)
    blocks += task.reporter.explain_model(graph.network, model, test, job.packs)
    if task.reporter.finds_suspects:
        if graph.network.has_vector_head:
            outputs = unbatch(graph.postprocess(model.get_layer(HEAD)(vectors.of(searched)), image_sizes(searched)))
            trained = EvalSet(searched, list(map(task.prediction.of, outputs)), spec.classes, calibration)
        else:
            trained = predictor.evaluate_quickly(searched, job.packs)
        parts = [validation, test, trained]
        suspects = [suspect for part in parts for suspect in task.reporter.suspects(part)]
        blocks += describe_suspects(suspects, sum(len(part.examples) for part in parts), task, job.packs, spec.classes)
    return Summary(blocks, {"validation_metrics": evaluation.validation, "metrics": evaluation.test})
