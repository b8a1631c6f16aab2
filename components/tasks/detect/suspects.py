"""Boxes that may be missing, of the wrong class, or loose."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from convpipe.components.data.examples import Example
from convpipe.components.ops.boxes import area, box_iou, intersection
from convpipe.components.tasks.base.reporter import Suspect
from convpipe.components.tasks.detect.prediction import Detections

SAME, NEAR = 0.5, 0.25  # IoU
LOOSE_WEIGHT = 0.5  # the model's box is as often the loose one


def box_suspects(example: Example, prediction: Detections, threshold: float) -> Iterator[Suspect]:
    labelled, found = example.labels.boxes, prediction.detections(0)
    corners = np.reshape([box.corners for box in labelled], (-1, 4))
    overlap = box_iou([one.box for one in found], corners)
    agrees = np.equal.outer(np.array([one.label for one in found], str), np.array([box.name for box in labelled], str))
    # For each labelled box, the best score of a detection that bears it out.
    support = (np.array([one.score for one in found])[:, None] * (agrees & (overlap >= SAME))).max(axis=0, initial=0)
    doubted = np.zeros(len(labelled), bool)
    crowds = corners[[box.crowd for box in labelled]]

    for one, own, is_same in zip(found, overlap, agrees, strict=True):
        if one.score < threshold:
            return
        place = np.array(one.box)
        if (own[is_same] >= SAME).any() or (intersection(crowds, place) > SAME * area(place)).any():
            continue
        box = one.as_box()
        rivals = (
            own
            * ~doubted
            * (support < one.score)
            * np.where(is_same, (own >= NEAR) & (support < threshold), own >= SAME)
        )
        at = "[{:.0f}, {:.0f}, {:.0f}, {:.0f}]".format(*one.box)
        if not rivals.any():
            score = one.score * (LOOSE_WEIGHT if (own[is_same] >= NEAR).any() else 1)
            reason, boxes = f"no label for {one.label} ({one.score:.2f}) at {at}", (*labelled, box)
        else:
            number = int(rivals.argmax())
            old, doubted[number] = labelled[number], True
            if is_same[number]:
                score, reason = LOOSE_WEIGHT * one.score, f"the box of {old.name} may be loose: it is found at {at}"
            else:
                score, box = one.score - support[number] / 2, replace(old, name=one.label)
                reason = f"labelled {old.name}, but looks like {one.label} ({one.score:.2f}) at {at}"
            boxes = (*labelled[:number], box, *labelled[number + 1 :])
        yield Suspect(float(score), example, reason, replace(example.labels, boxes=boxes))
