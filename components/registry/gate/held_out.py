"""The gate's rules that also use the validation images."""

from collections.abc import Sequence

from convpipe.components.data.examples import Example
from convpipe.components.registry.gate.comparisons import Contender
from convpipe.components.tasks.base.task import Task

TOLERANCE = 1e-6


def lower_on_validation(task: Task, candidate: Contender, serving: Contender, examples: Sequence[Example]) -> list[str]:
    """For two models of the same data. Nothing new was learnt then, so a loss cannot be excused as noise."""
    validation = candidate.unseen(serving.unseen([example for example in examples if example.split == "validation"]))
    if candidate.out_of_fold and serving.out_of_fold:
        validation = serving.unseen(candidate.tested_on)
    if not task.labels.can_evaluate(validation):
        return []
    metrics = task.evaluator.metrics
    before, after = (task.evaluator.measure(one.evaluate(validation))[metrics.monitor] for one in (serving, candidate))
    if metrics.signed(metrics.monitor, before - after) <= TOLERANCE:
        return []
    return [
        f"its validation {metrics.monitor} is {after:.4f}, against {before:.4f} for version {serving.version}, "
        "on the same data."
    ]


def mixed_classes(task: Task, candidate: Contender, serving: Contender, examples: Sequence[Example]) -> list[str]:
    """A stray folder of unsorted photos looks like a new class."""
    if set(candidate.classes) <= set(serving.classes):
        return []
    held_out = candidate.unseen([example for example in examples if example.split != "train"])
    return [
        f"its new class '{name}' cannot be told from the old classes on held-out images. If it holds unsorted images, "
        "sort them; if it is a class, add images of it."
        for name in task.evaluator.mixtures(serving.evaluate(held_out), candidate.evaluate(held_out))
    ]
