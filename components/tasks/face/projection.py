"""A first embedding, fitted to frozen features."""

import numpy as np

SHRINKAGE = 1.0  # times the mean variance; there are fewer photos than it takes to know every direction


def discriminants(features: np.ndarray, people: np.ndarray, size: int) -> list[np.ndarray]:
    """A dense layer's kernel and bias: whiten what varies within an identity, and keep the strongest directions."""
    centre = features.mean(axis=0)
    centred = (features - centre).astype(float)
    sums = np.zeros((people.max() + 1, features.shape[1]))
    np.add.at(sums, people, centred)
    within = centred - sums[people] / np.bincount(people)[people, None]
    _, spreads, axes = np.linalg.svd(within, full_matrices=False)
    floor = SHRINKAGE * np.square(spreads).sum() / features.shape[1] + 1e-9
    losses = 1 - (floor / (spreads**2 + floor)) ** 0.5

    def whiten(rows: np.ndarray) -> np.ndarray:
        return np.asarray(rows - (rows @ axes.T * losses) @ axes)

    strongest = np.linalg.svd(whiten(centred), full_matrices=False)[2][:size]
    kernel = np.random.default_rng(0).normal(0, 1e-3, (features.shape[1], size))  # where there are too few directions
    kernel[:, : len(strongest)] = whiten(strongest).T
    return [kernel, -centre @ kernel]
