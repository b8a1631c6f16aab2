"""The report's part on how good a model is."""

from convpipe.components.data.storage.packs import Packs
from convpipe.components.figures.blocks import Block, table
from convpipe.components.metrics.values import Metrics
from convpipe.components.report.slices import slice_table
from convpipe.components.tasks.base.evaluator import EvalSet
from convpipe.components.tasks.base.task import Task


def describe_evaluation(task: Task, eval_set: EvalSet, columns: dict[str, Metrics], packs: Packs) -> list[Block]:
    """The first of `columns` holds the eval set's own metrics."""
    (title, metrics), *others = columns.items()
    # Resampling predictions that are all right always gives 1, which says nothing of how sure that is.
    intervals = {
        name: f"{low:.3f} to {high:.3f}"
        for name, (low, high) in task.evaluator.intervals(eval_set).items()
        if low < high
    }
    rows = [
        [name, value, intervals.get(name), *(other.get(name) for _, other in others)] for name, value in metrics.items()
    ]
    header = ["metric", title, "95% interval", *(name for name, _ in others)]
    caption = f"On {len(eval_set.examples):,} images, each predicted by a model that did not train on it."
    return [
        table("Metrics", header, rows, caption),
        slice_table(task, eval_set, packs),
        *task.reporter.explain(eval_set, packs),
    ]
