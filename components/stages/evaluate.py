"""Calibrate on the validation split, then measure on the test split, along the export's path and on the originals."""

from collections.abc import Mapping, Sequence

import numpy as np

from convpipe.components.data.examples import Example, Split, image_sizes
from convpipe.components.export.graph import RememberingGraph, ServingGraph
from convpipe.components.files import write_json
from convpipe.components.inference.manifest import load_keras_model
from convpipe.components.inference.predictor import Predictor
from convpipe.components.metrics.values import Metrics
from convpipe.components.report.answers import how_good, which_are_weak
from convpipe.components.report.evaluation import describe_evaluation
from convpipe.components.report.suspects import as_finding, describe_suspects, ranked_suspects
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
from convpipe.components.tasks.base.cross_validation import CrossValidation
from convpipe.components.tasks.base.evaluator import EvalSet, Evaluator
from convpipe.components.tasks.base.features import VectorFeatures
from convpipe.components.tasks.base.prediction import unbatch
from convpipe.components.tasks.base.profile import UNFAMILIAR_SHARE, Profile
from convpipe.components.tasks.base.task import Task
from convpipe.components.terminal import progress
from convpipe.components.terminal.progress import counted

MOST_SEARCHED = 5000  # training images, for what is familiar


def run(job: Job, evaluate: Settings) -> Summary:
    index, spec = load_unseen_index(job), load_spec(job)
    task, cross_validation = task_named(spec.task), load_cross_validation(job)
    evaluator, model = task.evaluator, load_keras_model(job.inputs["train"])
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
        folds = np.array(
            [cross_validation.folds[one.record.id] for one in searched] if cross_validation and pooled else []
        )
        from_features = evaluator.fit_to_features(vectors.of(searched), held_out, folds)
    profile = Profile(unfamiliar=float(np.sum(from_features.pop(UNFAMILIAR_SHARE, 0))) * len(validation.examples))
    for prediction in validation.predictions:
        profile.add(prediction)
    metrics = evaluator.measure(validation), evaluator.measure(test)
    evaluation = Evaluation(calibration, *metrics, evaluator.by_class(test), from_features, profile)
    write_json(job.output / EVALUATION, evaluation)
    titles = {split: f"{split}, by cross-validation" if split in pooled else split for split in ("test", "validation")}
    baselines, intervals = task.reporter.baselines(training, test), evaluator.intervals(test)
    _print_metrics(titles["test"], evaluation.test, evaluator, intervals if "test" in pooled else {})
    for title, figures in baselines.items():
        _print_metrics(title, figures, evaluator, {})
    columns = {titles["test"]: evaluation.test, titles["validation"]: evaluation.validation, **baselines}
    blocks = describe_evaluation(task, test, columns, intervals, job.packs)
    if "test" not in pooled:  # the model itself has trained on the images that a fold got wrong
        blocks += task.reporter.explain_model(graph.network, model, test, job.packs)
    searched_sets = [part for split, part in (("validation", validation), ("test", test)) if split not in pooled]
    # A model learns its training labels by heart, so those are judged out of fold. For boxes, `review` does that.
    if graph.network.has_vector_head and (
        folded := cross_validation or _on_first_features(job, task, training, vectors)
    ):
        covered = list(filter(folded.covers, training))
        searched_sets.append(from_logits(covered, folded.logits_of(covered)))
    suspects = ranked_suspects(task, searched_sets, set(index.reviewed))
    if task.reporter.finds_suspects:
        blocks += describe_suspects(
            suspects,
            counted(sum(len(part.examples) for part in searched_sets), test.noun),
            task,
            job.packs,
            spec.classes,
        )
    result = {"validation_metrics": evaluation.validation, "metrics": evaluation.test}
    basis = "{}, by cross-validation" if "test" in pooled else "test {}"
    answers = [how_good(task, test, basis, evaluation.test, intervals, baselines)]
    answers += which_are_weak(task, evaluation.by_class)
    return Summary(blocks, result, list(map(as_finding, suspects)), answers=answers)


def _on_first_features(
    job: Job, task: Task, examples: list[Example], trained: VectorFeatures
) -> CrossValidation | None:
    """Pretrained features know no label, and are stored already. From random weights, only the trained ones tell."""
    network, vectors = trained.network, trained
    if network.spec.pretrained:
        vectors = VectorFeatures(load_keras_model(job.inputs["build"]), network, job.packs, job.features)
    return task.objective(network.spec).cross_validate(examples, vectors)


def _print_metrics(
    title: str, metrics: Metrics, evaluator: Evaluator, intervals: Mapping[str, Sequence[float]]
) -> None:
    figures = (
        f"{name} {metrics[name]:.3f}" + (" ({:.2f} to {:.2f})".format(*intervals[name]) if name in intervals else "")
        for name in (*evaluator.metrics.headline, *evaluator.metrics.optional)
        if name in metrics
    )
    progress.note(f"{title}: {', '.join(figures)}")
