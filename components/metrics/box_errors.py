"""What a detector gets wrong at one score threshold, and which threshold to serve at."""

from dataclasses import dataclass

import numpy as np

from convpipe.components.metrics.boxsets import BoxSet, best_of_each, overlapping
from convpipe.components.metrics.coco import match

FOUND, NEAR = 0.5, 0.1  # IoU
KINDS = {
    "class": "on an object, but with another class",
    "location": "the right class, but it overlaps its object by only 0.1 to 0.5",
    "duplicate": "a second box on an object that was found",
    "background": "on no labelled object",
    "missed": "an object that no box was right on, and that none of the above explains",
}


@dataclass(frozen=True)
class BoxErrors:
    right: int
    wrong: int
    objects: int
    kinds: dict[str, int]
    confusion: np.ndarray  # a row for each true class and a column for each prediction; the last of each is background
    by_image: np.ndarray  # wrong boxes and objects not found


def box_errors(truth: BoxSet, detections: BoxSet, classes: int, images: int) -> BoxErrors:
    """Sort the errors by kind. `detections` holds only those that reach the threshold."""
    matches = match(truth, detections, most=len(detections) + 1)["all"]
    objects, wrong = matches.truth, matches.detections[matches.wrong[0]]
    found = np.zeros(len(objects) + 1, bool)  # the last stands for "no object"
    found[matches.taken[matches.right[0]]] = True

    def best(least: float, by: str) -> np.ndarray:
        return best_of_each(*overlapping(wrong, objects, least, by), len(wrong))

    own, other, near = best(FOUND, "groups"), best(FOUND, "images"), best(NEAR, "groups")
    kind = np.select([own >= 0, other >= 0, near >= 0], ["duplicate", "class", "location"], "background")
    explained = found.copy()
    explained[other[kind == "class"]] = explained[near[kind == "location"]] = True
    kinds = {name: int((kind == name).sum()) for name in KINDS} | {"missed": int((~explained[:-1]).sum())}

    predicted = np.where(found[:-1], objects.classes, classes)
    strays = np.ones(len(wrong), bool)
    for number in np.argsort(-wrong.scores, kind="stable"):
        if kind[number] == "class" and predicted[other[number]] == classes:
            predicted[other[number]], strays[number] = wrong.classes[number], False
    confusion = np.zeros((classes + 1, classes + 1), int)
    np.add.at(confusion, (objects.classes, predicted), 1)
    np.add.at(confusion[classes], wrong.classes[strays], 1)
    by_image = np.bincount(np.append(wrong.images, objects.images[~found[:-1]]), minlength=images)
    return BoxErrors(int(found.sum()), len(wrong), len(objects), kinds, confusion, by_image)


def best_threshold(truth: BoxSet, detections: BoxSet, otherwise: float) -> float:
    """The score that gives the best F1 at an IoU of 0.5: halfway between the last box kept and the first dropped."""
    matches = match(truth, detections, most=len(detections) + 1)["all"]
    if not matches.right[0].any():
        return otherwise
    order = np.argsort(-matches.detections.scores, kind="stable")
    scores = np.append(matches.detections.scores[order], 0)
    right, wrong = np.cumsum(matches.right[0, order]), np.cumsum(matches.wrong[0, order])
    f1 = 2 * right / (right + wrong + len(matches.truth))
    last = np.argmax(np.where(scores[:-1] > scores[1:], f1, -1))  # equal scores cannot be parted
    return float(scores[last : last + 2].mean())
