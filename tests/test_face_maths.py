"""The losses of the face task against loops over every pair and triplet, and its metrics against scikit-learn."""

from itertools import permutations

import numpy as np
import pytest
import tensorflow as tf
from scipy.special import log_softmax
from sklearn.metrics import roc_auc_score, roc_curve

from convpipe.components.metrics import verification
from convpipe.components.metrics.verification import Pairs, rank_one, ten_fold_accuracy
from convpipe.components.tasks.face import thresholds
from convpipe.components.tasks.face.losses import arcface_loss, pair_losses, triplet_loss


def batch(seed, count=14, size=4, people=5):
    generator = np.random.default_rng(seed)
    who = generator.integers(people, size=count).astype("int32")
    vectors = generator.normal(size=(count, size)) + generator.normal(size=(people, size))[who]
    return (vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).astype("float32"), who


@pytest.mark.parametrize("seed", range(5))
def test_triplet_mining(seed):
    vectors, who = batch(seed)
    semi_hard, hard = [], []
    for anchor in range(len(who)):
        distances = ((vectors - vectors[anchor]) ** 2).sum(axis=1)
        positives = [d for n, d in enumerate(distances) if who[n] == who[anchor] and n != anchor]
        negatives = distances[who != who[anchor]]
        semi_hard += [max(p - min(negatives[negatives > p], default=max(negatives)) + 0.3, 0) for p in positives]
        hard += [max(max(positives) - min(negatives) + 0.3, 0)] if positives else []
    for mining, losses in (("semi_hard", semi_hard), ("hard", hard)):
        assert np.allclose(triplet_loss(vectors, who, 0.3, mining), (sum(losses), len(losses)), atol=1e-4)


@pytest.mark.parametrize("comparison", ["difference", "chi_squared"])
def test_the_pair_classifier(comparison):
    (vectors, who), weights = batch(0), np.float32([-1, -2, 0.5, -3])
    wanted = {"same": [], "different": []}
    for (a, first), (b, second) in permutations(zip(vectors, who, strict=True), 2):
        features = np.abs(a - b) if comparison == "difference" else (a - b) ** 2 / (np.abs(a) + np.abs(b))
        p = 1 / (1 + np.exp(-(features @ weights + 2)))
        wanted["same" if first == second else "different"].append(-np.log(p if first == second else 1 - p))
    for name, found in pair_losses(vectors, who, weights, 2.0, comparison).items():
        assert np.allclose(found, (sum(wanted[name]), len(wanted[name])), rtol=1e-4)


def test_arcface():
    (vectors, who), centres = batch(1), batch(2, 5)[0]
    angles = np.arccos(vectors @ centres.T)
    assert angles[np.arange(14), who].max() < np.pi - 0.3
    angles[np.arange(14), who] += 0.3
    wanted = -log_softmax(20 * np.cos(angles), axis=1)[np.arange(14), who].sum()
    assert np.allclose(arcface_loss(tf.constant(vectors @ centres.T), who, 0.3, 20), (wanted, 14), rtol=1e-4)


@pytest.mark.parametrize("who", [[0, 0, 1, 1], [0, 0, 0, 0], [0, 1, 2, 3]])
def test_gradients_are_finite_where_embeddings_coincide(who):
    vectors, who = tf.Variable([[1.0, 0]] * 4), tf.constant(who)
    with tf.GradientTape() as tape:
        sums = [triplet_loss(vectors, who, 0.2, mining)[0] for mining in ("semi_hard", "hard")]
        for comparison in ("difference", "chi_squared"):
            sums += [total for total, _ in pair_losses(vectors, who, tf.ones(2), 0.0, comparison).values()]
        total = tf.add_n(sums) + arcface_loss(vectors @ [[1.0, -1, 0, 1], [0, 0, 1, 0]], who, 0.4, 20)[0]
    assert np.isfinite(total) and np.isfinite(tape.gradient(total, vectors)).all()


def test_the_figures_equal_scikit_learns():
    pairs = Pairs.of(*(lambda vectors, who: (vectors.round(1), who))(*batch(3, 120, people=12)))
    false, true, _ = roc_curve(pairs.same, pairs.similarity, drop_intermediate=False)
    figures = pairs.figures()
    assert len(pairs.same) == 120 * 119 // 2 and figures["auc"] == pytest.approx(
        roc_auc_score(pairs.same, pairs.similarity)
    )
    assert figures["eer"] == pytest.approx(false[np.abs(false + true - 1).argmin()], abs=0.005)
    assert figures["tar_at_1_in_100"] == true[false <= 0.01].max()


def test_a_sample_of_the_pairs_stands_for_all(monkeypatch):
    vectors, who = batch(4, 300, people=40)
    whole = Pairs.of(vectors, who)
    monkeypatch.setattr(verification, "MOST_PAIRS", 20_000)
    some = Pairs.of(vectors, who)
    assert np.allclose(np.sort(some.similarity[some.same]), np.sort(whole.similarity[whole.same]))
    assert len(some.same) < 22_000 and some.figures()["auc"] == pytest.approx(whole.figures()["auc"], abs=0.005)


def test_rank_one_and_ten_folds_on_worked_examples():
    assert rank_one([[1, 0], [0, 1], [0.8, 0.6], [0.6, 0.8], [0, 1]], list("abaab")) == pytest.approx(2 / 3)
    # Each fold is separable, but at a threshold of its own.
    assert ten_fold_accuracy([0.9, 0.7, 0.4, 0.1], [1, 0, 1, 0], [0, 0, 1, 1]).tolist() == [0.5, 0.5]
    assert ten_fold_accuracy([0.9, 0.2, 0.8, 0.1], [1, 0, 1, 0], [0, 0, 1, 1]).tolist() == [1, 1]


@pytest.mark.parametrize("enrolled", [1, 30, 1000])
def test_strangers_pass_at_the_asked_rate_whatever_the_gallerys_size(enrolled):
    generator = np.random.default_rng(0)
    calibration = thresholds.calibrate(np.tanh(generator.normal(0.1, 0.1, 3000)), 40, 0.05)
    nearest = np.tanh(generator.normal(0.1, 0.1, (4000, enrolled))).max(axis=1)
    assert 0.01 < np.mean(nearest >= thresholds.threshold_for(calibration, enrolled)) < 0.07
