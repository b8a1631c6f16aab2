"""Choosing the examples that are most worth a label."""

import heapq

import numpy as np

from convpipe.components.ops.probe import feature_scale

MOST_CANDIDATES = 6000
COPY = 0.98  # the cosine from which a label would teach nothing new


def pick(features: np.ndarray, uncertainty: np.ndarray, labelled: np.ndarray, count: int) -> list[int]:
    """Greedy facility location: each pick best stands for the uncertain examples that nothing labelled is near yet.

    `features` and `labelled` are [examples, width]. The best pick is first.
    """
    order = np.argsort(-uncertainty, kind="stable")[: max(MOST_CANDIDATES, count)]
    centre, scale = features.mean(axis=0), feature_scale(features.std(axis=0))
    rows, known = ((one - centre) * scale for one in (features[order], labelled))
    rows, known = (one / (np.linalg.norm(one, axis=1, keepdims=True) + 1e-12) for one in (rows, known))
    similarity, weights = rows @ rows.T, uncertainty[order] + 1e-3
    covered = (rows @ known.T).max(axis=1, initial=0)

    def loss(number: int) -> float:
        return 0.0 if covered[number] > COPY else -float(weights @ np.maximum(similarity[number] - covered, 0))

    # A candidate's gain only falls, so one that still leads after an update is the best.
    heap, picks = sorted((loss(number), number) for number in range(len(rows))), list[int]()
    while heap and len(picks) < count:
        number = heapq.heappop(heap)[1]
        if heap and (updated := (loss(number), number)) > heap[0]:
            heapq.heappush(heap, updated)
        else:
            picks.append(int(order[number]))
            covered = np.maximum(covered, similarity[number])
    return picks
