"""Anchor boxes."""

import warnings

import numpy as np
from numpy.typing import ArrayLike

from convpipe.components.errors import InputError

MOST_FITTED = 20_000


def fit_anchors(sizes: ArrayLike, count: int) -> np.ndarray:
    """[count, 2] widths and heights for [N, 2] of them, smallest first.

    k-means runs on logarithms, so that being off by a factor costs a small box as much as a large one.
    """
    from sklearn.cluster import KMeans
    from sklearn.exceptions import ConvergenceWarning

    given = np.asarray(sizes, float)
    if given.ndim != 2 or given.shape[1] != 2 or not given.size or not (given > 0).all():
        raise InputError(f"Expected [N, 2] widths and heights above 0, but got an array of {list(given.shape)}.")
    points = np.log(given[:: -(-len(given) // MOST_FITTED)])
    points = np.tile(points, (-(-count // len(points)), 1))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # fewer distinct sizes than anchors: some repeat
        anchors = np.exp(KMeans(count, n_init=4, random_state=0).fit(points).cluster_centers_)
    return np.asarray(anchors[np.argsort(anchors.prod(axis=1), kind="stable")])
