"""The report's pictures for identities."""

from collections.abc import Sequence

import numpy as np

from convpipe.components.data.examples import Example
from convpipe.components.data.storage.packs import Packs
from convpipe.components.figures import charts
from convpipe.components.figures.blocks import Block, PictureGrid, picture, table
from convpipe.components.figures.drawing import side_by_side
from convpipe.components.metrics.values import Metrics
from convpipe.components.tasks.base.evaluator import EvalSet
from convpipe.components.tasks.base.reporter import Reporter
from convpipe.components.tasks.face.evaluator import pairs_of
from convpipe.components.tasks.face.prediction import Embedding

SHOWN = 8


class FaceReporter(Reporter[Embedding]):
    def baselines(self, training: Sequence[Example], eval_set: EvalSet[Embedding]) -> dict[str, Metrics]:
        return {"guessing": {"auc": 0.5, "eer": 0.5}}

    def explain(self, eval_set: EvalSet[Embedding], packs: Packs) -> list[Block]:
        pairs = pairs_of(eval_set)
        rates, edges = np.linspace(0, 1, 201) ** 2, np.linspace(pairs.similarity.min() - 1e-3, 1, 41)
        shares = {
            name: ((edges[1:] + edges[:-1]) / 2, np.histogram(pairs.similarity[kind], edges)[0] / kind.sum())
            for name, kind in (("one identity", pairs.same), ("two identities", ~pairs.same))
        }
        shares["threshold"] = (
            np.full(2, eval_set.calibration["threshold"]),
            [0, max(y.max() for _, y in shares.values())],
        )
        curves = [
            charts.lines({"": (rates, np.interp(rates, *pairs.roc()))}, "false accepts", "true accepts", unit=True),
            charts.lines(shares, "similarity", "share of the pairs"),
        ]

        def gallery(title: str, numbers: np.ndarray) -> PictureGrid:
            pictures = []
            for number in numbers[:SHOWN]:
                both = [eval_set.examples[side[number]] for side in (pairs.first, pairs.second)]
                caption = "\n".join([f"similarity {pairs.similarity[number]:.2f}", *(example.name for example in both)])
                pictures.append(picture(side_by_side(*(packs.thumbnail(one.record, 160) for one in both)), caption))
            return PictureGrid(title, pictures, "A wrong label shows here first.", 250)

        missed = [
            [one.name] for one, own in zip(eval_set.examples, eval_set.predictions, strict=True) if own.count == 0
        ]
        return [
            table("Photos in which no face was found", [], missed, "They match nobody, and count so."),
            PictureGrid("Pairs", curves, "No identity here was trained on.", charts.WIDTH),
            gallery("Two identities that look most alike", np.flatnonzero(~pairs.same)),
            gallery("One identity that looks least alike", np.flatnonzero(pairs.same)[::-1]),
        ]
