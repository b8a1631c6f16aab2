"""How the images that have come since differ from those of the version in service. It never refuses a model."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from convpipe.components.data.classes import images_by_class
from convpipe.components.data.examples import Example, Finding
from convpipe.components.data.storage.packs import Packs
from convpipe.components.export.evidence import Evidence, profile
from convpipe.components.figures.blocks import Block, table
from convpipe.components.registry.gate.comparisons import Contender
from convpipe.components.tasks.base.task import Task

RISK = 0.002  # of a false alarm, for each measure
LEAST_SHIFT = 0.15  # the share of the images that must have moved; with many images, any trifle is significant


class Shift(NamedTuple):
    measure: str
    before: str
    after: str
    size: float  # 0..1
    chance: float  # of so large a shift without drift

    @property
    def is_drift(self) -> bool:
        return bool(self.chance < RISK and self.size >= LEAST_SHIFT)


def describe_drift(
    task: Task, examples: Sequence[Example], serving: Contender, evidence: Evidence, packs: Packs
) -> tuple[list[Block], list[Finding]]:
    known = serving.trained_on | evidence.held_out()
    new = [example for example in examples if not example.is_among(known)]
    if not new or not evidence.profile:
        return [], []
    shifts = list(_shifts(evidence.profile, profile(new, packs)))
    shifts += [_class_shift(evidence.class_counts, images_by_class(new))] if evidence.class_counts else []
    rows = [[one.measure, one.before, one.after, f"{one.size:.2f}", "drift" if one.is_drift else ""] for one in shifts]
    for metric, before, after in _scores(task, serving, [example for example in new if example.split == "test"]):
        rows.append([f"{metric} of version {serving.version}", f"{before:.3f}", f"{after:.3f}", "", ""])
    caption = (
        f"The {len(new):,} images that are new to version {serving.version}. Measures are medians; the shift is the "
        "share of the images that would have to change for the two sets to be alike."
    )
    message = "{0.measure}: {0.after} in the new images, and {0.before} in those of the version in service."
    findings = [Finding("drift", "", message.format(shift)) for shift in shifts if shift.is_drift]
    return [table("Drift", ["measure", "its images", "new images", "shift", ""], rows, caption)], findings


def _shifts(before: dict[str, list[float]], after: dict[str, list[float]]) -> Iterator[Shift]:
    from scipy.stats import ks_2samp

    for measure in (measure for measure in before if measure in after):
        test = ks_2samp(before[measure], after[measure], method="asymp")
        medians = (f"{np.median(values[measure]):.4g}" for values in (before, after))
        yield Shift(measure, next(medians), next(medians), test.statistic, test.pvalue)


def _class_shift(before: dict[str, int], after: Counter[str]) -> Shift:
    from scipy.stats import chi2_contingency

    names = list({**before, **after})
    counts = np.array([[own.get(name, 0) for name in names] for own in (before, after)])
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    gaps = np.abs(shares[1] - shares[0])
    old, new = (f"{share:.0%} '{names[gaps.argmax()]}'" for share in shares[:, gaps.argmax()])
    return Shift("class shares", old, new, gaps.sum() / 2, chi2_contingency(counts).pvalue if after else 1)


def _scores(task: Task, serving: Contender, new: Sequence[Example]) -> Iterator[tuple[str, float, float]]:
    parts = [task.labels.restrict(examples, serving.classes) for examples in (serving.tested_on, new)]
    if all(map(task.labels.can_evaluate, parts)):
        before, after = (task.evaluator.measure(serving.evaluate(part)) for part in parts)
        yield (
            task.evaluator.metrics.headline[0],
            before[task.evaluator.metrics.headline[0]],
            after[task.evaluator.metrics.headline[0]],
        )
