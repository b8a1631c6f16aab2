import numpy as np
import pytest
from scipy import special, stats
from sklearn import metrics as oracle

from convpipe.components.metrics import calibration, classification
from convpipe.components.metrics.intervals import bootstrap


@pytest.mark.parametrize("seed", range(10))
def test_classification_equals_scikit_learn(seed):
    generator = np.random.default_rng(seed)
    truth = generator.choice(8, 400, p=np.arange(3, 11) / 52)
    probabilities = special.softmax(generator.normal(size=(400, 8)) + np.eye(8)[truth], axis=1)
    predicted = probabilities.argmax(axis=1)
    confusion = classification.confusion_matrix(truth, predicted, 8)
    assert np.array_equal(confusion, oracle.confusion_matrix(truth, predicted))
    assert np.allclose(
        classification.precision_recall(confusion), oracle.precision_recall_fscore_support(truth, predicted)[:2]
    )
    assert classification.accuracy(truth, predicted) == pytest.approx(oracle.accuracy_score(truth, predicted))
    assert classification.balanced_accuracy(truth, predicted) == pytest.approx(
        oracle.balanced_accuracy_score(truth, predicted)
    )
    assert classification.top_k_hits(truth, probabilities, 5).mean() == oracle.top_k_accuracy_score(
        truth, probabilities, k=5
    )
    assert classification.log_losses(truth, probabilities).mean() == pytest.approx(
        oracle.log_loss(truth, probabilities)
    )


def test_a_model_that_ties_every_class_is_not_always_in_the_top_five():
    assert classification.top_k_hits(np.arange(10), np.full((10, 10), 0.1), 5).mean() == 0.5


def test_calibration_error_of_a_worked_example():
    # Four answers at 0.95 of which three are right, and one wrong at 0.55: (4 x 0.2 + 0.55) / 5.
    confidence, right = np.array([0.95, 0.95, 0.95, 0.95, 0.55]), np.array([1, 1, 1, 0, 0])
    assert classification.calibration_error(confidence, right) == pytest.approx(0.27)


@pytest.mark.parametrize("temperature", [0.5, 2.5])
def test_a_known_temperature_is_recovered(temperature):
    generator = np.random.default_rng(0)
    logits = generator.normal(0, 2, (20_000, 4))
    truth = (logits + generator.gumbel(size=logits.shape)).argmax(axis=1)
    found = calibration.fit_temperature(truth, logits * temperature)
    assert found == pytest.approx(temperature, rel=0.05)


def test_the_bootstrap_interval_of_a_share_is_near_wilsons():
    right = np.arange(500) < 400
    interval = bootstrap(lambda chosen: {"share": right[chosen].mean()}, 500)["share"]
    assert interval == pytest.approx(stats.binomtest(400, 500).proportion_ci(method="wilson"), abs=0.006)


def test_offsets_undo_the_advantage_of_a_common_class():
    # Two unit Gaussians at -1 and 1, 20 to 1: the true log odds are 2x - ln 20.
    generator, truth = np.random.default_rng(0), np.repeat([0, 1], [20_000, 1000])
    odds = 2 * generator.normal(2 * truth - 1) - np.log(20)
    offsets = calibration.fit_offsets(truth, np.stack([0 * odds, odds], axis=1))
    assert offsets[1] - offsets[0] == pytest.approx(np.log(20), abs=0.1)


@pytest.mark.parametrize("count", [19, 50])
def test_a_threshold_for_a_recall_keeps_its_promise_on_new_scores(count):
    generator = np.random.default_rng(0)
    recalls = [1 - calibration.threshold_for_recall(generator.random(count), 0.9) for _ in range(3000)]
    assert 0.897 <= np.mean(recalls) <= 0.9 + 1 / count


def test_a_class_that_validation_lacks_is_not_pushed_aside():
    generator, truth = np.random.default_rng(0), np.repeat([0, 1], [300, 100])
    offsets = calibration.fit_offsets(truth, generator.normal(size=(400, 3)) + 2 * np.eye(3)[truth])
    assert np.abs(offsets).max() < 0.3
