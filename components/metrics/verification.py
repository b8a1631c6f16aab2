"""How well the cosine similarity of unit embeddings tells pairs of one identity from pairs of two."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

MOST_PAIRS = 300_000  # of either kind; beyond that, a seeded sample stands for all
CHUNK = 2**14


@dataclass(frozen=True)
class Pairs:
    """The most similar first."""

    first: np.ndarray
    second: np.ndarray
    similarity: np.ndarray
    same: np.ndarray

    @classmethod
    def of(cls, embeddings: ArrayLike, identities: ArrayLike) -> "Pairs":
        vectors, people = np.asarray(embeddings), np.unique(np.asarray(identities), return_inverse=True)[1]
        first, second = _chosen_pairs(people)
        parts = (slice(start, start + CHUNK) for start in range(0, len(first), CHUNK))
        similarity = np.concatenate([np.einsum("ij,ij->i", vectors[first[n]], vectors[second[n]]) for n in parts])
        order = np.argsort(-similarity, kind="stable")
        return cls(first[order], second[order], similarity[order], (people[first] == people[second])[order])

    def roc(self, weights: np.ndarray | float = 1.0) -> tuple[np.ndarray, np.ndarray]:
        """The rates of false and of true accepts, as the threshold falls. NaN if a kind of pair has no weight."""
        ends = np.append(np.diff(self.similarity) != 0, True)
        false, true = (np.append(0, np.cumsum(weights * kind)[ends]) for kind in (~self.same, self.same))
        with np.errstate(invalid="ignore"):
            return false / false[-1], true / true[-1]

    def figures(self, weights: np.ndarray | float = 1.0) -> dict[str, float]:
        false, true = self.roc(weights)
        return {
            "auc": float(np.trapezoid(true, false)) if np.isfinite(self.similarity).all() else np.nan,
            "eer": float(np.interp(1, false + true, false)),
            "tar_at_1_in_100": float(true[false <= 0.01].max(initial=0)),
            "tar_at_1_in_1000": float(true[false <= 0.001].max(initial=0)),
        }


def rank_one(embeddings: ArrayLike, identities: ArrayLike) -> float:
    """Each identity is enrolled from its first photo: the share of the other photos that are nearest to their own."""
    vectors = np.asarray(embeddings)
    _, enrolled, people = np.unique(np.asarray(identities), return_index=True, return_inverse=True)
    probes = np.setdiff1d(np.arange(len(people)), enrolled)
    parts = np.array_split(probes, len(probes) // 1024 + 1)
    nearest = np.concatenate([(vectors[part] @ vectors[enrolled].T).argmax(axis=1) for part in parts])
    return float(np.mean(nearest == people[probes]))


def ten_fold_accuracy(similarity: ArrayLike, same: ArrayLike, folds: ArrayLike) -> np.ndarray:
    """LFW's protocol: each fold's accuracy, at the threshold that is best for the other folds."""
    scores, truth, fold = np.asarray(similarity, float), np.asarray(same, bool), np.asarray(folds)
    accuracies = []
    for held_out in (fold == number for number in np.unique(fold)):
        levels = np.unique(scores[~held_out])
        thresholds = np.concatenate([[-np.inf], (levels[1:] + levels[:-1]) / 2, [np.inf]])
        matches, others = (np.sort(scores[~held_out & kind]) for kind in (truth, ~truth))
        best = thresholds[np.argmax(np.searchsorted(others, thresholds) - np.searchsorted(matches, thresholds))]
        accuracies.append(np.mean((scores[held_out] >= best) == truth[held_out]))
    return np.array(accuracies)


def _chosen_pairs(people: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    count, generator = len(people), np.random.default_rng(0)
    if count * (count - 1) // 2 <= MOST_PAIRS:
        first, second = np.triu_indices(count, 1)
        return first, second
    order = np.argsort(people, kind="stable")
    later = np.cumsum(np.bincount(people))[people[order]] - np.arange(count) - 1  # photos of the same, after each
    ends = np.cumsum(later)
    drawn = np.arange(ends[-1]) if ends[-1] <= MOST_PAIRS else generator.integers(ends[-1], size=MOST_PAIRS)
    anchors = np.searchsorted(ends, drawn, "right")
    any_two = generator.integers(count, size=(2, MOST_PAIRS))
    first, second = any_two[:, people[any_two[0]] != people[any_two[1]]]
    return np.append(order[anchors], first), np.append(order[anchors + ends[anchors] - drawn], second)
