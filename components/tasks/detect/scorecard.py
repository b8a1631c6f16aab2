"""A detector's figures for the gate."""

from collections import Counter
from dataclasses import replace

import numpy as np

from components.metrics.comparison import Figure, Scorecard
from components.tasks.detect.results import Results
from components.tasks.task import Outcome


def scorecard(outcome: Outcome, classes: list[str]) -> Scorecard:
    # Boxes of a class without true boxes enter no figure, so the model's other classes need no removing.
    names = list(dict.fromkeys([*classes, *outcome.classes]))
    matches, count = Results(replace(outcome, classes=names)).matches, len(outcome.examples)

    def measure(times: np.ndarray) -> np.ndarray:
        curves = matches.precision(times)
        each, loose = curves.mean(axis=(1, 2)), curves[:, 0].mean(axis=1)
        overall = [np.nan] * 2 if np.isnan(each).all() else [np.nanmean(each), np.nanmean(loose)]
        return np.concatenate([overall, each])

    pairs = set(zip(matches.truth.classes.tolist(), matches.truth.images.tolist(), strict=True))
    images = Counter(number for number, _ in pairs)
    figures = {Figure("ap"): count, Figure("ap50"): count}
    return Scorecard(count, figures | {Figure("ap", names[n]): images[n] for n in matches.classes.tolist()}, measure)
