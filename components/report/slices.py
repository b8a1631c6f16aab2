"""Metrics by size, brightness or the like, and by group."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from convpipe.components.data.storage.packs import Packs
from convpipe.components.figures.blocks import Table, table
from convpipe.components.modalities import MODALITIES
from convpipe.components.tasks.base.evaluator import EvalSet
from convpipe.components.tasks.base.task import Task

GROUPS_SHOWN = 15


def slice_table(task: Task, eval_set: EvalSet, packs: Packs) -> Table:
    examples = eval_set.examples
    measures = MODALITIES[examples[0].record.modality].measures([example.record for example in examples], packs)
    groups = defaultdict(list)
    for number, example in enumerate(examples):
        if example.group:
            groups[f"group {example.group}"].append(number)

    def rows(slices: dict[str, list[int]]) -> Iterator[list]:
        for title, numbers in slices.items():
            part = eval_set.subset(numbers)
            if task.labels.can_evaluate(part.examples):
                metrics = task.evaluator.measure(part)
                yield [title, len(numbers), *(metrics[name] for name in task.evaluator.metrics.headline)]

    shown = [
        *(row for name in list(measures)[:2] for row in rows(_thirds(measures[name], name + " {:.4g} to {:.4g}"))),
        *sorted(
            rows(groups), key=lambda row: task.evaluator.metrics.signed(task.evaluator.metrics.headline[0], row[2])
        )[:GROUPS_SHOWN],
    ]
    caption = "Small slices are noisy." + (f" The {GROUPS_SHOWN} worst groups." if len(groups) > GROUPS_SHOWN else "")
    return table("By slice", ["slice", f"{eval_set.noun}s", *task.evaluator.metrics.headline], shown, caption)


def _thirds(values: np.ndarray, title: str) -> dict[str, list[int]]:
    """Nothing, where the values hardly differ."""
    if np.ptp(values) < 1e-6:
        return {}
    thirds = np.searchsorted(np.percentile(values, [100 / 3, 200 / 3]), values)
    parts = [np.flatnonzero(thirds == third) for third in np.unique(thirds)]
    return {title.format(values[part].min(), values[part].max()): part.tolist() for part in parts if len(parts) > 1}
