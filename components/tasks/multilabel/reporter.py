"""The report's tables and pictures for a multi-label classifier."""

from collections.abc import Sequence

import numpy as np

from convpipe.components.data.examples import Example, Labels
from convpipe.components.data.storage.packs import Packs
from convpipe.components.figures.blocks import Block, PictureGrid, picture
from convpipe.components.metrics.values import Metrics
from convpipe.components.modalities import thumbnail
from convpipe.components.tasks.base.class_table import class_table
from convpipe.components.tasks.base.evaluator import EvalSet
from convpipe.components.tasks.base.reporter import Reporter, Suspect
from convpipe.components.tasks.classify.probing import truth_of
from convpipe.components.tasks.multilabel.evaluator import TagEvaluator, TagScores
from convpipe.components.tasks.multilabel.prediction import Tags

MISTAKES_SHOWN = 18


class TagReporter(Reporter[Tags]):
    finds_suspects = True

    def baselines(self, training: Sequence[Example], eval_set: EvalSet[Tags]) -> dict[str, Metrics]:
        truth = truth_of(eval_set.examples, eval_set.classes)
        metrics = TagScores(truth, np.ones(truth.shape), np.ones_like(truth)).metrics()
        return {"always answering every label": {name: metrics[name] for name in ("mean_ap", "f1")}}

    def suspects(self, eval_set: EvalSet[Tags]) -> list[Suspect]:
        scores, found = TagScores.of(eval_set), []
        doubts = np.abs(scores.truth - scores.probabilities) * (scores.truth != scores.predicted)
        for example, truth, own in zip(eval_set.examples, scores.truth, doubts, strict=True):
            if own.max() > 0.5:
                name = eval_set.classes[own.argmax()]
                reason = (
                    f"labelled {name}, but does not look so"
                    if truth[own.argmax()]
                    else f"not labelled {name}, but looks so"
                )
                proposed = Labels(tags=tuple(sorted({*example.labels.class_names()} ^ {name})))
                found.append(Suspect(float(own.max()), example, f"{reason} ({own.max():.2f})", proposed))
        return found

    def explain(self, eval_set: EvalSet[Tags], packs: Packs) -> list[Block]:
        scores = TagScores.of(eval_set)
        figures, counts = scores.by_label(), scores.truth.sum(axis=0).tolist()
        thresholds = np.ravel(eval_set.calibration["thresholds"])
        rows = [
            [name, counts[n], *(own[n] if counts[n] else None for own in figures.values()), thresholds[n]]
            for n, name in enumerate(eval_set.classes)
        ]
        caption = (
            "Precision is the share of right answers among those that give a label; recall, the share of it found. "
            "Each threshold is chosen for F1 on the validation split."
        )
        errors = (np.abs(scores.truth - scores.probabilities) * (scores.truth != scores.predicted)).max(axis=1)
        wrong = np.argsort(-errors)[: np.count_nonzero(errors)].tolist()
        pictures = []
        for number in wrong[:MISTAKES_SHOWN]:
            example, answer = eval_set.examples[number], eval_set.predictions[number].caption()
            text = (
                f"labelled {', '.join(example.labels.class_names()) or '(no label)'}\nanswered {answer}\n{example.name}"
            )
            pictures.append(picture(thumbnail(example.record, packs, 224), text))
        return [
            class_table(
                ["label", f"{eval_set.noun}s", *figures, "threshold"],
                rows,
                TagEvaluator().by_class(eval_set)["ap"],
                caption,
            ),
            PictureGrid(
                "Worst mistakes",
                pictures,
                f"{len(wrong):,} of {len(errors):,} {eval_set.noun}s got a wrong or missing label.",
            ),
        ]
