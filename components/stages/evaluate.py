"""Calibrate on the validation split, then measure on the test split, along the export's path and on the originals."""

from collections.abc import Mapping, Sequence

import keras
import numpy as np

from convpipe.components.data.examples import Example, Split, image_sizes
from convpipe.components.export.graph import RememberingGraph, ServingGraph
from convpipe.components.files import write_json
from convpipe.components.inference.manifest import KERAS_FILE
from convpipe.components.inference.predictor import Predictor
from convpipe.components.metrics.values import Metrics
from convpipe.components.models.assembly import HEAD
from convpipe.components.report.evaluation import describe_evaluation
from convpipe.components.report.suspects import describe_suspects
from convpipe.components.settings import Settings
from convpipe.components.stages.job import Job, Summary
from convpipe.components.stages.stored import (
    EVALUATION,
    Evaluation,
    load_cross_validation,
    load_spec,
    load_unseen_index,
)
from convpipe.components.tasks import task_named
from convpipe.components.tasks.base.evaluator import EvalSet, Evaluator
from convpipe.components.tasks.base.features import VectorFeatures
from convpipe.components.tasks.base.prediction import unbatch
from convpipe.components.tasks.base.profile import UNFAMILIAR_SHARE, Profile
from convpipe.components.terminal import progress

MOST_SEARCHED = 5000  # training images, for label errors


def run(job: Job, evaluate: Settings) -> Summary:
    index, spec = load_unseen_index(job), load_spec(job)
    task, cross_validation = task_named(spec.task), load_cross_validation(job)
    evaluator, model = task.evaluator, keras.saving.load_model(job.inputs["train"] / KERAS_FILE, compile=False)
    calibration = evaluator.default_calibration(spec.classes) | task.network(spec).known_calibration(model)
    graph = ServingGraph(model, spec, calibration)
    remembering = RememberingGraph(graph) if graph.network.has_vector_head else graph
    pooled = cross_validation.splits if cross_validation else []
    training = [example for example in index.examples if example.split in ("train", *pooled)]

    def from_logits(examples: Sequence[Example], logits: np.ndarray) -> EvalSet:
        outputs = unbatch(graph.postprocess(logits, image_sizes(examples)))
        return EvalSet(examples, list(map(task.prediction.of, outputs)), spec.classes, calibration)

    def predicted(split: Split) -> EvalSet:
        if cross_validation and split in pooled:
            return from_logits(training, cross_validation.logits_of(training))
        return Predictor(remembering, spec, calibration).evaluate(index.split(split), job.packs)

    validation = predicted("validation")
    if (chosen := evaluator.calibrate(validation, training, evaluate)) != calibration:
        graph.calibrate(calibration := chosen)
        validation = predicted("validation")
    test = predicted("test")
    searched, from_features = training[:MOST_SEARCHED], {}
    if graph.network.has_vector_head:  # the features of a backbone that stayed frozen are stored already
        vectors = VectorFeatures(model, graph.network, job.packs, job.features if spec.pretrained else None)
        held_out = None if "validation" in pooled else vectors.of(validation.examples)
        folds = np.array([cross_validation.folds[one.record.id] for one in searched] if cross_validation else [])
        from_features = evaluator.fit_to_features(vectors.of(searched), held_out, folds)
    profile = Profile(unfamiliar=float(np.sum(from_features.pop(UNFAMILIAR_SHARE, 0))) * len(validation.examples))
    for prediction in validation.predictions:
        profile.add(prediction)
    metrics = evaluator.measure(validation), evaluator.measure(test)
    evaluation = Evaluation(calibration, *metrics, evaluator.by_class(test), from_features, profile)
    write_json(job.output / EVALUATION, evaluation)
    titles = {split: f"{split}, by cross-validation" if split in pooled else split for split in ("test", "validation")}
    baselines = task.reporter.baselines(training, test)
    _print_metrics(titles["test"], evaluation.test, evaluator, evaluator.intervals(test) if "test" in pooled else {})
    for title, figures in baselines.items():
        _print_metrics(title, figures, evaluator, {})
    columns = {titles["test"]: evaluation.test, titles["validation"]: evaluation.validation, **baselines}
    blocks = describe_evaluation(task, test, columns, job.packs)
    if "test" not in pooled:  # the model itself has trained on the images that a fold got wrong
        blocks += task.reporter.explain_model(graph.network, model, test, job.packs)
    if task.reporter.finds_suspects:
        if cross_validation:
            trained = from_logits(searched, cross_validation.logits_of(searched))
        elif graph.network.has_vector_head:
            trained = from_logits(searched, model.get_layer(HEAD)(vectors.of(searched)))
        else:
            trained = test.subset([])
        parts = [
            trained,
            *(part for split, part in (("validation", validation), ("test", test)) if split not in pooled),
        ]
        suspects = [suspect for part in parts if part.examples for suspect in task.reporter.suspects(part)]
        blocks += describe_suspects(suspects, sum(len(part.examples) for part in parts), task, job.packs, spec.classes)
    return Summary(blocks, {"validation_metrics": evaluation.validation, "metrics": evaluation.test})


def _print_metrics(
    title: str, metrics: Metrics, evaluator: Evaluator, intervals: Mapping[str, Sequence[float]]
) -> None:
    figures = (
        f"{name} {metrics[name]:.3f}" + (" ({:.2f} to {:.2f})".format(*intervals[name]) if name in intervals else "")
        for name in (*evaluator.metrics.headline, *evaluator.metrics.optional)
        if name in metrics
    )
    progress.note(f"{title}: {', '.join(figures)}")
