"""Which classes a model handles clearly worse than the others."""

from collections.abc import Mapping
from statistics import fmean

LEAST, GAP = 0.5, 0.1
RULE = f"below {LEAST}, or {GAP} below the mean"


def weak_classes(scores: Mapping[str, float]) -> list[str]:
    """The lowest first. Scores run from 0 to 1, and more is better."""
    limit = max(LEAST, fmean(scores.values()) - GAP) if scores else 0
    return sorted((name for name, score in scores.items() if score < limit), key=scores.__getitem__)
