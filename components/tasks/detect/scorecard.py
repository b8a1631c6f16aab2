"""A detector's figures for the gate."""

from collections import Counter
from dataclasses import replace

import numpy as np

from convpipe.components.metrics.comparison import MetricKey, Scorecard
from convpipe.components.tasks.base.evaluator import EvalSet
from convpipe.components.tasks.detect.prediction import Detections
from convpipe.components.tasks.detect.results import Results


def scorecard(eval_set: EvalSet[Detections], classes: list[str]) -> Scorecard:
    # Boxes of a class without true boxes enter no figure, so the model's other classes need no removing.
    names = list(dict.fromkeys([*classes, *eval_set.classes]))
    matches, count = Results(replace(eval_set, classes=names)).matches, len(eval_set.examples)

    def measure(times: np.ndarray) -> np.ndarray:
        curves = matches.precision(times)
        each, loose = curves.mean(axis=(1, 2)), curves[:, 0].mean(axis=1)
        overall = [np.nan] * 2 if np.isnan(each).all() else [np.nanmean(each), np.nanmean(loose)]
        return np.concatenate([overall, each])

    pairs = set(zip(matches.truth.classes.tolist(), matches.truth.images.tolist(), strict=True))
    images = Counter(number for number, _ in pairs)
    figures = {MetricKey("ap"): count, MetricKey("ap50"): count}
    return Scorecard(count, figures | {MetricKey("ap", names[n]): images[n] for n in matches.classes.tolist()}, measure)
