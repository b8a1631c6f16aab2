"""A linear probe: ridge regression from frozen features to classes, with its penalty chosen by cross-validation."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

PENALTIES = (0.004, 0.02, 0.1, 0.5, 2.5, 12.0)  # for features of unit length
FOLDS = 5
ALIKE = 0.55  # the cosine of two examples' centred features, from which they may show one scene
LARGEST_SCENE = 1 / 3  # of a class
Score = Callable[[np.ndarray], float]  # of the outputs; more is better


@dataclass(frozen=True)
class Probe:
    kernel: np.ndarray  # [features, classes]; the outputs are near 1 where a class applies, and near 0 elsewhere
    bias: np.ndarray
    out_of_fold: np.ndarray  # [examples, classes]: each example's outputs from a probe that saw nothing of its scene
    score: float
    folds: np.ndarray  # [examples]


def feature_scale(deviation: np.ndarray) -> np.ndarray:
    """Factors that take features of these standard deviations part of the way to equal variances."""
    return np.asarray(1 / (deviation + 0.3 * deviation.mean() + 1e-12))


def fit_probe(
    features: np.ndarray,
    targets: np.ndarray,
    score: Score,
    weights: np.ndarray | None = None,
    augmented: Sequence[np.ndarray] = (),
    groups: Sequence[str | None] = (),
) -> Probe:
    """`targets` is [examples, classes] of booleans. `augmented` are the features of other views of the same examples.

    Examples of one of the `groups` share a fold.
    """
    centre, deviation = features.mean(axis=0), features.std(axis=0)
    scale = feature_scale(deviation)
    scale /= np.sqrt(np.square(deviation * scale).sum()) + 1e-12
    x, views = ((np.vstack([features, *augmented]) - centre) * scale).astype(np.float64), 1 + len(augmented)
    folds = _group_folds(groups) if len(set(groups) - {None}) > 1 else scene_folds(x[: len(features)], targets)
    root = np.sqrt(np.ones(len(features)) if weights is None else weights / weights.mean())
    root = np.tile(root / views**0.5, views)[:, None]
    x = np.hstack([x, np.ones((len(x), 1))])
    ridge = _Ridge(x * root, np.tile(targets, (views, 1)) * root)
    options = np.zeros((len(PENALTIES), *targets.shape))
    for fold in np.unique(folds):
        held = folds == fold
        options[:, held] = [x[: len(features)][held] @ one for one in ridge.solve(np.tile(~held, views), PENALTIES)]
    scores = [score(one) for one in options]
    best = max(range(len(scores)), key=lambda place: (scores[place], -np.square(options[place] - targets).sum()))
    (solution,) = ridge.solve(np.ones(len(x), bool), PENALTIES[best : best + 1])
    kernel = solution[:-1] * scale[:, None]
    return Probe(kernel, solution[-1] - centre @ kernel, options[best], scores[best], folds)


def _group_folds(groups: Sequence[str | None]) -> np.ndarray:
    names = [group or f"\0{place}" for place, group in enumerate(groups)]
    return np.unique(np.array(names, object), return_inverse=True)[1] % FOLDS


def scene_folds(features: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """A fold for each example. Lookalikes share one, or a probe that only knows scenes again would seem good."""
    unit = features / np.maximum(np.linalg.norm(features, axis=1, keepdims=True), 1e-12)
    _, classes = np.unique(targets, axis=0, return_inverse=True)
    folds, turn = np.zeros(len(unit), int), 0
    for members in (np.flatnonzero(classes == one) for one in range(classes.max() + 1)):
        similarity, scenes = np.triu(unit[members] @ unit[members].T, 1), np.arange(len(members))
        pairs = np.argwhere(similarity > ALIKE)
        for first, second in pairs[np.argsort(-similarity[tuple(pairs.T)])[: 5 * len(members)]]:
            both = np.isin(scenes, scenes[[first, second]])
            if both.sum() <= LARGEST_SCENE * len(members) + 1 and not both.all():
                scenes[both] = scenes[first]
        _, numbers = np.unique(scenes, return_inverse=True)
        folds[members], turn = (turn + numbers) % FOLDS, turn + numbers.max() + 1
    return folds


class _Ridge:
    """Ridge regression on some of the rows, through the smaller of the two Gram matrices."""

    def __init__(self, x: np.ndarray, y: np.ndarray) -> None:
        self.x, self.y, self.is_wide = x, y, len(x) < x.shape[1]
        self.gram = x @ x.T if self.is_wide else x.T @ x

    def solve(self, rows: np.ndarray, penalties: Sequence[float]) -> list[np.ndarray]:
        from scipy.linalg import cho_factor, cho_solve

        x, y, others = self.x[rows], self.y[rows], self.x[~rows]
        gram, right = (self.gram[np.ix_(rows, rows)], y) if self.is_wide else (self.gram - others.T @ others, x.T @ y)
        solutions = (cho_solve(cho_factor(gram + penalty * np.eye(len(gram))), right) for penalty in penalties)
        return [x.T @ one if self.is_wide else one for one in solutions]
