"""The gate's own rules on simulated classifiers, whose true accuracy is known."""

from collections import Counter
from statistics import NormalDist

import numpy as np
import pytest
from scipy.stats import binom, chi2

from convpipe.components.data.examples import Example, Labels, Location, Record
from convpipe.components.metrics import comparison
from convpipe.components.metrics.comparison import MetricKey, Scorecard, compare
from convpipe.components.registry.gate.comparisons import Contender, judge
from convpipe.components.tasks import task_named
from convpipe.components.tasks.base.evaluator import EvalSet
from convpipe.components.tasks.classify.prediction import Classification

TASK = task_named("classify")


@pytest.fixture(autouse=True)
def few_draws(monkeypatch):
    monkeypatch.setattr(comparison, "DRAWS", 60)  # quicker, and a little harder on the gate


class World:
    """Some images are hard for every model, and each model has luck of its own."""

    def __init__(self, classes, count, seed):
        self.generator = np.random.default_rng(seed)
        self.names = [f"class {number}" for number in range(classes)]
        self.truth, self.hardness = np.arange(count) % classes, self.generator.normal(size=count)
        self.examples = self.labelled(self.truth)

    def labelled(self, labels):
        records = (Record(str(number), 1, 1, 1, 0, Location("", 0, 0)) for number in range(len(labels)))
        return [Example("", Labels(self.names[n]), "test", record) for n, record in zip(labels, records, strict=True)]

    def model(self, version, accuracy, examples=None, blind_to=None):
        trouble = (self.hardness + self.generator.normal(size=len(self.truth))) / 2**0.5
        right = (trouble < NormalDist().inv_cdf(accuracy)) & (self.truth != blind_to)
        wrong = self.generator.integers(1, len(self.names), len(right))
        said = (self.truth + wrong * ~right) % len(self.names)
        eye = np.eye(len(self.names))

        def eval_set(asked):
            own = [said[int(example.record.id)] for example in asked]
            return EvalSet(asked, [Classification(self.names[n], 1, eye[n]) for n in own], self.names, {})

        return Contender(version, self.names, examples or self.examples, set(), eval_set)

    def refusals(self, accuracies):
        """For each model after the first, in turn, whether it is refused."""
        versions, best = {1: self.model(1, accuracies[0])}, [1]
        for accuracy in accuracies[1:]:
            candidate = self.model(len(versions) + 1, accuracy)
            verdict = judge(
                TASK, candidate, versions[len(versions)], [versions[number] for number in best], len(versions)
            )
            if not verdict.objections:
                versions[candidate.version], best = candidate, verdict.best
            yield bool(verdict.objections)


@pytest.mark.parametrize(("classes", "count"), [(5, 120), (5, 600), (100, 300), (100, 1500)])
def test_over_all_comparisons_of_a_series_an_equal_model_is_seldom_refused(classes, count):
    refused = [one for seed in range(15) for one in World(classes, count, seed).refusals([0.85] * 9)]
    assert np.mean(refused) < 0.1


@pytest.mark.parametrize(("classes", "count"), [(5, 120), (5, 600), (100, 300)])
@pytest.mark.parametrize("versions", [1, 4])
def test_an_equal_model_fails_at_the_documented_rates(classes, count, versions, monkeypatch):
    """One time in 100 on an overall figure, and one in 200 on any class; N times less against the best of N."""
    monkeypatch.setattr(comparison, "DRAWS", 100)
    failures, trials = Counter(), 600
    for seed in range(trials):
        world = World(classes, count, seed)
        (against_the_best,) = judge(TASK, world.model(2, 0.85), None, [world.model(1, 0.85)], versions).comparisons
        worse = [one.figure for one in against_the_best.differences if one.is_worse]
        failures.update({"any class" if figure.of_class else figure.metric for figure in worse})
    for figure, rate in {"accuracy": 0.01, "balanced_accuracy": 0.01, "any class": 0.005}.items():
        assert failures[figure] <= binom.isf(0.02 / 18, trials, rate / versions), failures  # 18 counts are checked


@pytest.mark.parametrize("versions", [1, 4])
def test_the_smallest_detectable_drop_follows_the_documented_rates(versions):
    world = World(5, 500, 0)
    first, second = (answering(world, number, world.truth) for number in (1, 2))
    differences = judge(TASK, second, None, [first], versions).comparisons[0].differences
    # Where no prediction differs, McNemar's test needs z ** 2 of them to turn wrong.
    risks = {str(one.figure): 1 - NormalDist().cdf((one.detectable * one.examples) ** 0.5) for one in differences}
    assert [risks.pop("accuracy"), risks.pop("balanced_accuracy")] == pytest.approx([0.01 / versions] * 2)
    assert sum(risks.values()) == pytest.approx(0.005 / versions)


def test_ten_small_losses_in_a_row_do_not_all_pass():
    runs = [list(World(5, 500, seed).refusals(0.9 - 0.015 * np.arange(11))) for seed in range(10)]
    assert all(map(any, runs))
    assert np.mean([run[0] for run in runs]) < 0.5  # each one alone is mostly too small to see


def test_a_ruined_class_is_refused_though_the_whole_is_as_good():
    world = World(20, 600, 0)
    serving = world.model(1, 0.9)
    objection, *_ = judge(TASK, world.model(2, 0.97, blind_to=3), serving, [serving]).objections
    assert objection.startswith("recall of 'class 3' is 0.000")


@pytest.mark.parametrize("accuracy", [0.2, 0.9], ids=["learnt the ruined labels", "kept its warm start"])
def test_ruined_labels_do_not_pass_because_both_models_score_chance(accuracy):
    world = World(5, 200, 0)
    serving, shuffled = world.model(1, 0.9), world.labelled(world.generator.permutation(world.truth))
    verdict = judge(TASK, world.model(2, accuracy, shuffled), serving, [serving])
    assert not list(verdict.comparisons[0].objections()) and "relabelled" in verdict.objections[-1]


def test_images_that_either_model_trained_on_do_not_count():
    world = World(5, 100, 0)
    serving, candidate = world.model(1, 0.9), world.model(2, 0.9)
    serving.trained_on.update(map(str, range(30)))
    candidate.trained_on.update(map(str, range(90, 100)))
    assert [trial.differences[1].examples for trial in judge(TASK, candidate, serving, [serving]).comparisons] == [
        70,
        90,
    ]
    serving.trained_on.update(map(str, range(100)))
    assert "cannot be compared" in judge(TASK, candidate, serving, []).objections[0]


@pytest.mark.parametrize(("lost", "gained"), [(3, 0), (5, 0), (12, 6), (14, 2), (30, 20), (45, 20)])
def test_for_accuracy_it_decides_as_mcnemars_test(lost, gained, monkeypatch):
    monkeypatch.setattr(comparison, "DRAWS", 2000)
    pairs = np.array([(1, 0)] * lost + [(0, 1)] * gained + [(1, 1)] * (200 - lost - gained))
    cards = [
        Scorecard(200, {MetricKey("a"): 200}, lambda times, own=own: [times @ own / 200] * np.ones(1), True)
        for own in pairs.T
    ]
    (difference,) = compare(*cards, risk=0.02)
    assert difference.is_worse == (chi2.sf((lost - gained) ** 2 / (lost + gained), 1) / 2 < 0.02)


def answering(world, version, said, examples=None, classes=None):
    names = classes or world.names

    def eval_set(asked):
        own = [said[int(example.record.id)] for example in asked]
        scores = [
            np.eye(len(world.names))[[n, world.truth[int(one.record.id)]]].T @ [0.6, 0.4]
            for n, one in zip(own, asked, strict=True)
        ]
        answers = [Classification(world.names[n], 0.6, p[: len(names)]) for n, p in zip(own, scores, strict=True)]
        return EvalSet(asked, answers, names, {})

    return Contender(version, names, examples or world.examples, set(), eval_set)


def test_a_tie_on_little_data_does_not_replace_the_best():
    world = World(5, 500, 0)
    first = answering(world, 1, world.truth)
    assert 1 in judge(TASK, answering(world, 2, world.truth, world.examples[:5]), first, [first]).best


def test_a_new_class_may_take_a_little_of_an_old_one_but_not_all():
    world = World(4, 800, 0)
    old = answering(
        world, 1, world.truth % 3, [one for one in world.examples if one.labels.name != "class 3"], world.names[:3]
    )
    for every, refused in ((5, False), (1, True)):
        said = np.where((world.truth == 2) & (np.arange(800) // 4 % every == 0), 3, world.truth)
        assert bool(judge(TASK, answering(world, 2, said), old, [old]).objections) == refused


def test_small_losses_on_one_class_do_not_hide_behind_gains_on_others():
    world, versions, best = World(5, 500, 0), {}, [1]
    for number in range(1, 11):
        wrong = np.arange(500) // 5 < np.where(world.truth == 0, 4 * number, 20 - number)
        versions[number] = answering(world, number, (world.truth + wrong) % 5)
        if number > 1:
            verdict = judge(TASK, versions[number], versions[number - 1], [versions[n] for n in best], number - 1)
            if verdict.objections:
                break
            best = verdict.best
    assert "recall of 'class 0'" in verdict.objections[0] and number < 8
