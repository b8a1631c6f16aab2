import numpy as np
import pytest
from scipy import special, stats
from sklearn import metrics as oracle

from components.metrics import classification
from components.metrics.intervals import bootstrap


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
    found = classification.fit_temperature(truth, special.softmax(logits * temperature, axis=1))
    assert found == pytest.approx(temperature, rel=0.05)


def test_the_bootstrap_interval_of_a_share_is_near_wilsons():
    right = np.arange(500) < 400
    interval = bootstrap(lambda chosen: {"share": right[chosen].mean()}, 500)["share"]
    assert interval == pytest.approx(stats.binomtest(400, 500).proportion_ci(method="wilson"), abs=0.006)
