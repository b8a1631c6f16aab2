"""The report's tables and pictures for a classifier."""

import numpy as np

from components.data.packs import Packs
from components.figures import charts
from components.figures.blocks import Block, Gallery, Table, picture, table
from components.figures.confusion import confusion_table
from components.metrics import classification
from components.tasks.classify.scores import Scores
from components.tasks.task import Outcome

MISTAKES_SHOWN = 18


def explain(outcome: Outcome, packs: Packs) -> list[Block]:
    scores = Scores.of(outcome)
    confusion = classification.confusion_matrix(scores.truth, scores.predicted, len(outcome.classes))
    return [
        _by_class(confusion, outcome.classes),
        confusion_table(confusion, outcome.classes),
        _decisions(scores, outcome),
        _calibration(scores),
        _worst_mistakes(scores, outcome, packs),
    ]


def _by_class(confusion: np.ndarray, classes: list[str]) -> Table:
    precision, recall = classification.precision_recall(confusion)
    rows = zip(classes, confusion.sum(axis=1).tolist(), precision, recall, strict=True)
    return table("By class", ["class", "images", "precision", "recall"], rows, folded=len(classes) > 30)


def _decisions(scores: Scores, outcome: Outcome) -> Table:
    offsets, thresholds = (np.asarray(outcome.calibration[name]) for name in ("offsets", "thresholds"))
    rows = [["temperature", outcome.calibration["temperature"]]]
    rows += [[f"threshold of {outcome.classes[number]}", thresholds[number]] for number in scores.asked]
    rows += [[f"offset of {outcome.classes[number]}", offsets[number]] for number in np.flatnonzero(offsets)]
    caption = "The classes are imbalanced, so scores are those for equally common classes." if offsets.any() else ""
    return table("Chosen on the validation split", [], rows, caption, len(rows) > 30)


def _calibration(scores: Scores) -> Gallery:
    stated, observed, _ = classification.reliability(scores.confidence, scores.truth == scores.predicted)
    chart = charts.lines(
        {"this model": (stated, observed), "ideal": ([0, 1], [0, 1])}, "score", "share right", unit=True
    )
    caption = "How often answers with a given score were right. Low scores are rare, so the left end is noisy."
    return Gallery("Calibration", [chart], caption, charts.WIDTH)


def _worst_mistakes(scores: Scores, outcome: Outcome, packs: Packs) -> Gallery:
    wrong = scores.mistakes()
    pictures = []
    for number in wrong[:MISTAKES_SHOWN]:
        example, answer = outcome.examples[number], outcome.classes[scores.predicted[number]]
        caption = f"labelled {example.labels.name}\nanswered {answer} {scores.confidence[number]:.2f}\n{example.name}"
        pictures.append(picture(packs.picture(example.record, 224), caption))
    return Gallery("Worst mistakes", pictures, f"{len(wrong):,} of {len(scores.truth):,} answers were wrong.")
