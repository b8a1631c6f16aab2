"""The candidate against the version in service, and against the best versions so far."""

import math
from collections.abc import Callable, Iterator, Sequence, Set
from dataclasses import dataclass, replace

from convpipe.components.data.examples import Example
from convpipe.components.metrics.comparison import RISK, Difference, Scorecard, compare
from convpipe.components.tasks.base.evaluator import EvalSet
from convpipe.components.tasks.base.task import Task
from convpipe.components.terminal.progress import counted

CLASS_RISK = 0.005  # on any of the classes
MOST_TAKEN = 0.5  # the share of an old class's figure that new classes may take
LEAST_LEFT = 0.5  # the share of a test split that must be left to compare on
NAMED = 6  # of the figures that are worse
MOST_RIVALS = 3  # each costs a pass over its test images


@dataclass(frozen=True)
class Contender:
    version: int
    classes: list[str]
    tested_on: list[Example]  # its own test examples, with the labels that they had then
    trained_on: set[str]
    evaluate: Callable[[Sequence[Example]], EvalSet]
    lost: int = 0  # test images that the workspace does not have
    out_of_fold: Set[str] = frozenset()  # if it has no test split, the content ids of what it predicts so

    def unseen(self, examples: Sequence[Example]) -> list[Example]:
        return [example for example in examples if not example.is_among(self.trained_on)]


@dataclass(frozen=True)
class Comparison:
    version: int
    basis: str  # on which examples and labels
    differences: list[Difference]  # none, if too few examples are fit for it
    left: str = "too few"  # how many are
    count: int = 0  # of the examples
    noun: str = "image"

    def count_for(self, one: Difference) -> int:
        return one.examples if one.figure.of_class else self.count

    def sentence(self, one: Difference) -> str:
        return (
            f"{one.figure} is {one.after:.3f}, against {one.before:.3f} for version {self.version}, on "
            f"{counted(self.count_for(one), self.noun)} of {self.basis}"
        )

    def objections(self) -> Iterator[str]:
        if not self.differences:
            yield (
                f"it cannot be compared with version {self.version} on {self.basis}: {self.left} {self.noun}s are in "
                "this workspace, new to both models and of a class of both."
            )
        if worse := [one for one in self.differences if one.is_worse]:
            others = ", ".join(str(one.figure) for one in worse[1:NAMED])
            others += f" and {len(worse) - NAMED:,} more" if len(worse) > NAMED else ""
            also = f" Also lower: {others}." if others else ""
            yield f"{self.sentence(worse[0])}. Chance explains a drop of {worse[0].detectable:.3f} at most.{also}"


@dataclass(frozen=True)
class Verdict:
    comparisons: list[Comparison]
    objections: list[str]
    best: list[int]  # the versions that later candidates must stand up to, if this one is pushed


def judge(
    task: Task, candidate: Contender, serving: Contender | None, best: Sequence[Contender], pushes: int = 1
) -> Verdict:
    """`pushes` is the number of models that the best were chosen from."""
    comparisons = list(_on_current_examples(task, candidate, serving)) if serving else []
    owns = []
    for rival in best:
        own, *relabelled = _on_its_examples(task, candidate, rival, pushes)
        comparisons += [own, *relabelled]
        owns.append(own)
    if candidate.tested_on:
        comparisons = [replace(one, noun=candidate.tested_on[0].record.modality) for one in comparisons]
    objections = [objection for comparison in distinct(comparisons) for objection in comparison.objections()]
    if serving and (lost := [name for name in serving.classes if name not in candidate.classes]):
        names = ", ".join(f"'{name}'" for name in lost[:5]) + (", ..." if len(lost) > 5 else "")
        objections.insert(0, f"it lacks {counted(len(lost), 'class')} that version {serving.version} knows: {names}.")
    return Verdict(comparisons, objections, _next_best(candidate, best, owns))


def distinct(comparisons: Sequence[Comparison]) -> list[Comparison]:
    """While the test split is unchanged, the version in service is compared twice to the same figures."""
    kept: dict[object, Comparison] = {}
    for one in comparisons:
        figures = tuple((own.figure, own.before, own.after, own.is_worse) for own in one.differences)
        kept.setdefault((one.version, figures or one.basis), one)
    return list(kept.values())


def _next_best(candidate: Contender, rivals: Sequence[Contender], comparisons: Sequence[Comparison]) -> list[int]:
    """A rival stays while it leads on any figure. The candidate joins if it leads on one, or has more to test with."""

    def lead(rival: Contender, comparison: Comparison) -> float:
        if not comparison.differences or len(candidate.tested_on) < 0.8 * len(rival.tested_on):
            return math.inf
        return max((one.before - one.after) / (one.detectable or 1) for one in comparison.differences)

    leads = sorted(zip(map(lead, rivals, comparisons), (rival.version for rival in rivals), strict=True), reverse=True)
    staying = [version for margin, version in leads[:MOST_RIVALS] if margin > 0]
    kept = [rival for rival in rivals if rival.version in staying]
    gains = [{one.figure for one in comparison.differences if one.after > one.before} for comparison in comparisons]
    joins = (
        len(kept) < len(rivals)
        or bool(gains and set.intersection(*gains))
        or any(all(name not in rival.classes for rival in kept) for name in candidate.classes)
        or all(len(candidate.tested_on) >= 2 * len(rival.tested_on) for rival in kept)
    )
    return sorted(staying) + ([candidate.version] if joins else [])


def _on_current_examples(task: Task, candidate: Contender, serving: Contender) -> Iterator[Comparison]:
    examples, shared = serving.unseen(candidate.tested_on), _shared_classes(candidate, serving)
    basis = "the current test split"
    left, total = (len(task.labels.restrict(some, shared)) for some in (examples, candidate.tested_on))
    if candidate.out_of_fold:
        basis, total = "the current data, out of fold", min(total, len(serving.tested_on))
    if candidate.out_of_fold and serving.out_of_fold:
        # On a new photo of a scene that it knows, the whole model in service would beat any fold.
        examples = [example for example in examples if example.record.id in serving.out_of_fold] or examples
    if left < LEAST_LEFT * total:
        yield Comparison(serving.version, basis, [], f"only {left:,} of {total:,}")
        return
    cards = [_scorecard(task, one, examples, shared) for one in (serving, candidate)]
    count = len(task.labels.restrict(examples, shared))
    yield Comparison(serving.version, basis, _differences(cards, RISK, CLASS_RISK), count=count)
    if shared != candidate.classes and examples:
        cards = [_scorecard(task, one, examples, candidate.classes) for one in (serving, candidate)]
        # Any new class costs the old ones a few images, which the version in service cannot lose to it.
        differences = [
            replace(one, detectable=max(one.detectable, MOST_TAKEN * one.before)) if one.figure.of_class else one
            for one in _differences(cards, RISK, CLASS_RISK)
        ]
        yield Comparison(
            serving.version, "the current test split, with the new classes", differences, count=len(examples)
        )


def _on_its_examples(task: Task, candidate: Contender, rival: Contender, pushes: int) -> Iterator[Comparison]:
    # The best of many versions has had the most luck, so it takes more to be clearly below it.
    risk, class_risk = RISK / pushes, CLASS_RISK / pushes
    shared = _shared_classes(candidate, rival)
    then = task.labels.restrict(candidate.unseen(rival.tested_on), shared)
    basis, total = (
        "that version's test split, with its labels",
        len(task.labels.restrict(rival.tested_on, shared)) + rival.lost,
    )
    # Small classes give their test images back to training as they grow, so a split that was outgrown may be thin.
    is_outgrown = len(rival.unseen(candidate.tested_on)) >= 2 * total or bool(rival.out_of_fold)
    if len(then) < LEAST_LEFT * total and not is_outgrown:
        yield Comparison(rival.version, basis, [], f"only {len(then):,} of {total:,}")
        return
    cards = [_scorecard(task, one, then, shared) for one in (rival, candidate)]
    yield Comparison(rival.version, basis, _differences(cards, risk, class_risk), count=len(then))

    # A warm start can hardly have moved, and then still passes that comparison although the labels are ruined.
    labels = {example.record.id: example.labels for example in task.labels.restrict(candidate.tested_on, shared)}
    then = [example for example in then if example.record.id in labels]
    now = [replace(example, labels=labels[example.record.id]) for example in then]
    if changed := sum(old != new for old, new in zip(then, now, strict=True)):
        basis = f"both test splits, {changed:,} of them relabelled, each model by its own labels"
        cards = [_scorecard(task, rival, then, shared), _scorecard(task, candidate, now, shared)]
        if differences := _differences(cards, risk):
            yield Comparison(rival.version, basis, differences, count=len(then))


def _shared_classes(candidate: Contender, other: Contender) -> list[str]:
    known = set(other.classes)
    return [name for name in candidate.classes if name in known]


def _scorecard(task: Task, contender: Contender, examples: Sequence[Example], classes: list[str]) -> Scorecard | None:
    examples = task.labels.restrict(examples, classes)
    return (
        task.evaluator.scorecard(contender.evaluate(examples), classes) if task.labels.can_evaluate(examples) else None
    )


def _differences(cards: list[Scorecard | None], *risks: float) -> list[Difference]:
    before, after = cards
    return compare(before, after, *risks) if before and after else []
