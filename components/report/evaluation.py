"""The report's part on how good a model is."""

from components.data.packs import Packs
from components.figures.blocks import Block, table
from components.report.slices import slice_table
from components.tasks.task import Metrics, Outcome, Task


def describe_outcome(task: Task, outcome: Outcome, columns: dict[str, Metrics], packs: Packs) -> list[Block]:
    """The first of `columns` holds the outcome's own metrics."""
    (title, metrics), *others = columns.items()
    # Resampling answers that are all right always gives 1, which says nothing of how sure that is.
    intervals = {
        name: f"{low:.3f} to {high:.3f}" for name, (low, high) in task.intervals(outcome).items() if low < high
    }
    rows = [
        [name, value, intervals.get(name), *(other.get(name) for _, other in others)] for name, value in metrics.items()
    ]
    header = ["metric", title, "95% interval", *(name for name, _ in others)]
    caption = f"On {len(outcome.examples):,} images that the model did not train on. Intervals are by bootstrap."
    return [table("Metrics", header, rows, caption), slice_table(task, outcome, packs), *task.explain(outcome, packs)]
