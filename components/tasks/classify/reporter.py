"""The report's tables and pictures for a classifier."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from convpipe.components.data.classes import images_by_class
from convpipe.components.data.examples import Example, Labels
from convpipe.components.metrics.values import Metrics
from convpipe.components.modalities import thumbnail
from convpipe.components.tasks.base.reporter import Reporter, Suspect
from convpipe.components.tasks.classify.prediction import Classification

if TYPE_CHECKING:
    import keras

    from convpipe.components.tasks.base.network import Network

import numpy as np

from convpipe.components.data.storage.packs import Packs
from convpipe.components.figures import charts
from convpipe.components.figures.blocks import Block, PictureGrid, Table, picture, table
from convpipe.components.figures.confusion import confusion_table
from convpipe.components.metrics import classification
from convpipe.components.tasks.base.class_table import class_table
from convpipe.components.tasks.base.evaluator import EvalSet
from convpipe.components.tasks.classify.scores import Scores

MISTAKES_SHOWN = 18


class ClassReporter(Reporter[Classification]):
    finds_suspects = True

    def baselines(self, training: Sequence[Example], eval_set: EvalSet[Classification]) -> dict[str, Metrics]:
        commonest = images_by_class(training).most_common(1)[0][0]
        truth = [str(example.labels.name) for example in eval_set.examples]
        metrics = (classification.accuracy, classification.balanced_accuracy)
        return {f"always answering '{commonest}'": {metric.__name__: metric(truth, commonest) for metric in metrics}}

    def suspects(self, eval_set: EvalSet[Classification]) -> list[Suspect]:
        scores = Scores.of(eval_set)
        likeliest, most = scores.probabilities.argmax(axis=1), scores.probabilities.max(axis=1)
        return [
            Suspect(
                margin,
                example,
                f"labelled {example.labels.name}, but looks like {eval_set.classes[other]} ({score:.2f})",
                Labels(eval_set.classes[other]),
            )
            for example, own, other, score, loss in zip(
                eval_set.examples, scores.truth, likeliest, most, scores.losses, strict=True
            )
            if other != own and (margin := float(loss + np.log(score)))
        ]

    def explain(self, eval_set: EvalSet[Classification], packs: Packs) -> list[Block]:
        scores = Scores.of(eval_set)
        confusion = classification.confusion_matrix(scores.truth, scores.predicted, len(eval_set.classes))
        return [
            _by_class(confusion, eval_set),
            confusion_table(confusion, eval_set.classes),
            _decisions(scores, eval_set),
            _calibration(scores),
            _worst_mistakes(scores, eval_set, packs),
        ]

    def explain_model(
        self, network: Network, model: keras.Model, eval_set: EvalSet[Classification], packs: Packs
    ) -> list[Block]:
        from convpipe.components.tasks.classify.attention import attention_on_mistakes

        return attention_on_mistakes(network, model, eval_set, packs)


def _by_class(confusion: np.ndarray, eval_set: EvalSet[Classification]) -> Table:
    precision, recall = classification.precision_recall(confusion)
    rows = list(zip(eval_set.classes, confusion.sum(axis=1).tolist(), precision, recall, strict=True))
    caption = "Precision is the share of right answers among those that name a class; recall, the share of it found."
    recalls = {name: own for name, count, _, own in rows if count}
    return class_table(["class", f"{eval_set.noun}s", "precision", "recall"], rows, recalls, caption)


def _decisions(scores: Scores, eval_set: EvalSet[Classification]) -> Table:
    offsets, thresholds = (np.asarray(eval_set.calibration[name]) for name in ("offsets", "thresholds"))
    rows = [["temperature", eval_set.calibration["temperature"]]]
    rows += [[f"threshold of {eval_set.classes[number]}", thresholds[number]] for number in scores.asked]
    rows += [[f"offset of {eval_set.classes[number]}", offsets[number]] for number in np.flatnonzero(offsets)]
    caption = "The classes are imbalanced, so scores are those for equally common classes." if offsets.any() else ""
    caption = f"Logits are divided by the temperature, so that a score is the chance of being right. {caption}"
    return table("Chosen on the validation split", [], rows, caption, len(rows) > 30)


def _calibration(scores: Scores) -> PictureGrid:
    stated, observed, _ = classification.reliability(scores.confidence, scores.truth == scores.predicted)
    chart = charts.lines(
        {"this model": (stated, observed), "ideal": ([0, 1], [0, 1])}, "score", "share right", unit=True
    )
    caption = "How often answers with a given score were right. Low scores are rare, so the left end is noisy."
    return PictureGrid("Calibration", [chart], caption, charts.WIDTH)


def _worst_mistakes(scores: Scores, eval_set: EvalSet[Classification], packs: Packs) -> PictureGrid:
    wrong = scores.mistakes()
    pictures = []
    for number in wrong[:MISTAKES_SHOWN]:
        example, prediction = eval_set.examples[number], eval_set.classes[scores.predicted[number]]
        caption = (
            f"labelled {example.labels.name}\nanswered {prediction} ({scores.confidence[number]:.2f})\n{example.name}"
        )
        pictures.append(picture(thumbnail(example.record, packs, 224), caption))
    return PictureGrid("Worst mistakes", pictures, f"{len(wrong):,} of {len(scores.truth):,} answers were wrong.")
