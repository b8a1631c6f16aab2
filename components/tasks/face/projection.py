"""A first embedding, fitted to frozen features."""

import numpy as np

SHRINKAGE = 1.0  # times the mean variance; there are fewer photos than it takes to know every direction
USUAL_WEIGHT = 0.03


def discriminants(parts: list[np.ndarray], people: np.ndarray, size: int) -> list[np.ndarray]:
    """A dense layer's kernel and bias: whiten what varies within an identity, and keep the strongest directions.

    The layer reads the [N, any] parts side by side, and each gets the same say.
    """
    features = np.hstack(parts)
    scales = np.concatenate([np.full(part.shape[1], (part.var(axis=0).sum() + 1e-9) ** -0.5) for part in parts])
    centre = features.mean(axis=0)
    centred = (features - centre) * scales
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
    kernel *= scales[:, None]
    kernel *= USUAL_WEIGHT / kernel.std()  # the output is normalised, so this only sets how fast training moves it
    return [kernel, -centre @ kernel]
