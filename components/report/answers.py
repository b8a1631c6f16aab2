"""The first screen of a report: a few questions, answered in words."""

import os
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from functools import reduce
from operator import or_
from typing import Any

from convpipe.components.data.examples import Finding
from convpipe.components.figures.blocks import Answer
from convpipe.components.metrics.comparison import smallest_drop
from convpipe.components.metrics.values import ClassMetrics, Intervals, Metrics
from convpipe.components.metrics.weak_classes import RULE, weak_classes
from convpipe.components.report.evaluation import interval_text
from convpipe.components.report.findings import FINDINGS_SECTION
from convpipe.components.tasks.base.evaluator import EvalSet
from convpipe.components.tasks.base.task import Task
from convpipe.components.terminal.progress import counted

EVALUATION, NAMED = "Evaluation", 5
IN_WORDS = {
    "bad_box": "with a bad box",
    "bad_point": "with bad points",
    "class": "with a likely typo in the class",
    "conflict": "with conflicting labels",
    "correction": "with an outdated correction",
    "duplicate": "duplicated",
    "leak": "leaking between splits",
    "orphan": "without a label or an image",
    "several": "with several objects",
    "small_box": "with too small a box",
}


def how_good(
    task: Task, eval_set: EvalSet, basis: str, metrics: Metrics, intervals: Intervals, baselines: Mapping[str, Metrics]
) -> Answer:
    """`basis` names the examples, with {} for their noun."""
    own = task.evaluator.metrics
    name, interval = own.headline[0], interval_text(intervals, own.headline[0])
    examples = f"{len(eval_set.examples):,} {basis.format(eval_set.noun + 's')}"
    text = f"Its {name} is {metrics[name]:.3f} on {examples}" + (f" (95% interval: {interval})." if interval else ".")
    beats_all = True
    for title, figures in baselines.items():
        if name in figures:
            beats_all &= own.signed(name, metrics[name] - figures[name]) > 0
            text += f" The baseline, {title}, gets {figures[name]:.3f}."
    if not beats_all:
        text += " The model is no better than that."
    if (card := task.evaluator.scorecard(eval_set, eval_set.classes)).figures:
        figure, drop = smallest_drop(card)
        text += f" With this many, the gate's smallest detectable drop in {figure} is about {min(drop, 1):.2g}."
    return Answer("How good is the model?", text, not beats_all, EVALUATION)


def which_are_weak(task: Task, by_class: ClassMetrics) -> list[Answer]:
    """Nothing, for a task without classes."""
    metric, noun = task.evaluator.metrics.ranks_classes, task.labels.class_noun
    if not (scores := by_class.get(metric or "")):
        return []
    question, weak = f"Which {counted(2, noun)[2:]} are weak?", weak_classes(scores)
    if not weak:
        lowest = min(scores, key=scores.__getitem__)
        return [
            Answer(question, f"None. The lowest {metric} is {scores[lowest]:.2f}, for '{lowest}'.", False, EVALUATION)
        ]
    names = ", ".join(f"'{name}' ({scores[name]:.2f})" for name in weak[:NAMED])
    more = f" and {len(weak) - NAMED:,} more" if len(weak) > NAMED else ""
    text = f"{len(weak):,} of {len(scores):,}: {names}{more}. Weak means that the {metric} is {RULE}."
    return [Answer(question, text, True, EVALUATION)]


def what_to_fix(findings: Sequence[Finding], located: Sequence[Mapping[str, Any]]) -> Answer:
    """`located` has the same findings, with paths that open."""
    counts: dict[str, Counter[str]] = defaultdict(Counter)  # by kind and path: for how many files it stands
    for finding, place in zip(findings, located, strict=True):
        if finding.path and finding.files:
            own = counts[finding.kind]
            own[place["path"]] = max(own[place["path"]], finding.files)
    suspects, faulty = counts.pop("suspect", ()), reduce(or_, counts.values(), Counter[str]())
    leaks = [one.message for one in findings if one.kind == "leak" and one.files and not one.path]
    text = " ".join(leaks) or ("None for certain." if suspects else "None.")
    if faulty:
        kinds = ", ".join(f"{own.total():,} {IN_WORDS.get(kind, kind)}" for kind, own in counts.items())
        text = " ".join([f"{counted(faulty.total(), 'file')} in {_common_folder(set(faulty))}: {kinds}.", *leaks])
    if suspects:
        text += f" The model doubts the labels of {counted(len(suspects), 'file')}; see `convpipe review`."
    return Answer("Which files need fixing?", text, bool(faulty or leaks), FINDINGS_SECTION if findings else None)


def _common_folder(paths: set[str]) -> str:
    """By their text, since they may be URLs."""
    return os.path.commonprefix(list(paths)).rpartition("/")[0] or "the data"  # noqa: RUF071
