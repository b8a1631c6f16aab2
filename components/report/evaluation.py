"""The report's part on how good a model is."""

from convpipe.components.data.storage.packs import Packs
from convpipe.components.figures.blocks import Block, table
from convpipe.components.metrics.values import Intervals, Metrics
from convpipe.components.report.slices import slice_table
from convpipe.components.tasks.base.evaluator import EvalSet
from convpipe.components.tasks.base.task import Task
from convpipe.components.terminal.progress import counted


def describe_evaluation(
    task: Task, eval_set: EvalSet, columns: dict[str, Metrics], intervals: Intervals, packs: Packs
) -> list[Block]:
    """The first of `columns` holds the eval set's own metrics."""
    (title, metrics), *others = columns.items()
    meanings = task.evaluator.metrics.meanings
    rows = [
        [name, value, interval_text(intervals, name), *(other.get(name) for _, other in others), meanings.get(name, "")]
        for name, value in metrics.items()
    ]
    header = ["metric", title, "95% interval", *(name for name, _ in others), "what it is"]
    caption = (
        f"On {counted(len(eval_set.examples), eval_set.noun)}, each predicted by a model that did not train on it. "
        "The interval says how far the figure may be off by chance."
    )
    return [
        table("Metrics", header, rows, caption),
        *task.reporter.explain(eval_set, packs),
        slice_table(task, eval_set, packs),
    ]


def interval_text(intervals: Intervals, name: str) -> str | None:
    """Resampling predictions that are all right always gives 1, which says nothing of how sure that is."""
    low, high = intervals.get(name, (0, 0))
    return f"{low:.3f} to {high:.3f}" if low < high else None
