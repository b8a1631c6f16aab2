"""How a classifier's logits become its prediction: probabilities = softmax((logits + offsets) / temperature), and the
likeliest class wins unless another reaches its own threshold."""

from collections.abc import Sequence

import numpy as np

from convpipe.components.data.classes import images_by_class
from convpipe.components.data.examples import Example
from convpipe.components.metrics import calibration
from convpipe.components.tasks.base.evaluator import EvalSet
from convpipe.components.tasks.base.prediction import Calibration
from convpipe.components.tasks.classify.prediction import Classification
from convpipe.components.tasks.classify.scores import NO_THRESHOLD, Scores
from convpipe.components.terminal import progress

IMBALANCED = 3  # the commonest class has this many times the images of the rarest


def uncalibrated(classes: int) -> Calibration:
    return {"temperature": 1.0, "offsets": [0.0] * classes, "thresholds": [NO_THRESHOLD] * classes}


def calibrate(eval_set: EvalSet[Classification], training: Sequence[Example], recall: dict[str, float]) -> Calibration:
    scores, counts = Scores.of(eval_set), images_by_class(training).values()
    truth, logits = scores.truth, np.log(np.maximum(scores.probabilities, 1e-30))
    offsets, weights = np.zeros(len(eval_set.classes)), None
    # A network learns its few rare images by heart, and then finds too few new ones, however it was weighted.
    if max(counts) >= IMBALANCED * min(counts):
        offsets, weights = calibration.fit_offsets(truth, logits), calibration.balancing_weights(truth)
    temperature = calibration.fit_temperature(truth, logits + offsets, weights)

    thresholds = [NO_THRESHOLD] * len(eval_set.classes)
    for name, share in recall.items():
        number = eval_set.classes.index(name)
        own = calibration.softmax((logits[truth == number] + offsets) / temperature)[:, number]
        thresholds[number] = calibration.threshold_for_recall(own, share)
        basis = progress.counted(len(own), "validation image")
        progress.note(f"'{name}' is answered from a score of {thresholds[number]:.3g}, by {basis}")
        if len(own) / (len(own) + 1) < share:
            progress.note(f"so few can promise a recall of only {len(own) / (len(own) + 1):.2f}; add images of it")
    return {"temperature": temperature, "offsets": offsets.tolist(), "thresholds": thresholds}
