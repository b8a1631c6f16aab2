"""Whether an input is unlike the training images: by its features' cosine with the nearest of some prototypes.

The prototypes are k-means centres, so an export holds no training image for this.
"""

import numpy as np

from convpipe.components.tasks.base.prediction import FROM_FEATURES, Calibration
from convpipe.components.tasks.base.profile import UNFAMILIAR_SHARE

FLAGGED = 0.02  # of the model's own kind of inputs
MOST_PROTOTYPES, LEAST_MEMBERS = 128, 4
PROTOTYPES, THRESHOLD = f"{FROM_FEATURES}prototypes", f"{FROM_FEATURES}threshold"


def fit_unfamiliar(training: np.ndarray, validation: np.ndarray | None, folds: np.ndarray | None = None) -> Calibration:
    """Both are features, [examples, width]. Without `validation`, each of the `folds` is held out in turn."""
    prototypes = _prototypes(training)
    if validation is None:
        assert folds is not None
        pairs = [(training[folds == fold], _prototypes(training[folds != fold])) for fold in np.unique(folds)]
    else:
        pairs = [(validation, prototypes)]
    # A new input is equally likely to fall into any of the N + 1 gaps between the held-out examples.
    cosines = np.sort(np.concatenate([(_unit(held_out) @ others.T).max(axis=1) for held_out, others in pairs]))
    threshold = float(cosines[max(int(FLAGGED * (len(cosines) + 1)) - 1, 0)]) - 1e-3
    return {
        PROTOTYPES: prototypes.ravel().tolist(),
        THRESHOLD: threshold,
        UNFAMILIAR_SHARE: float(np.mean(cosines < threshold)),
    }


def _prototypes(features: np.ndarray) -> np.ndarray:
    points = _unit(features)
    count = int(np.clip(len(points) // LEAST_MEMBERS, 1, MOST_PROTOTYPES))
    prototypes = points[np.random.default_rng(0).permutation(len(points))[:count]]
    for _ in range(10):
        members = np.eye(len(prototypes), dtype=np.float32)[(points @ prototypes.T).argmax(axis=1)]
        kept = members.sum(axis=0) >= min(2, members.sum(axis=0).max())
        prototypes = _unit(members.T[kept] @ points)
    return prototypes.round(4)


def _unit(rows: np.ndarray) -> np.ndarray:
    return np.asarray(rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-12))
