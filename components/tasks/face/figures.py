"""The report's pictures for identities."""

import numpy as np

from components.data.packs import Packs
from components.figures import charts
from components.figures.blocks import Block, Gallery, picture
from components.figures.drawing import side_by_side
from components.metrics.verification import Pairs
from components.tasks.task import Outcome

SHOWN = 8


def explain(outcome: Outcome, pairs: Pairs, packs: Packs) -> list[Block]:
    rates, edges = np.linspace(0, 1, 201) ** 2, np.linspace(pairs.similarity.min() - 1e-3, 1, 41)
    shares = {
        name: ((edges[1:] + edges[:-1]) / 2, np.histogram(pairs.similarity[kind], edges)[0] / kind.sum())
        for name, kind in (("one identity", pairs.same), ("two identities", ~pairs.same))
    }
    shares["threshold"] = np.full(2, outcome.calibration["threshold"]), [0, max(y.max() for _, y in shares.values())]
    curves = [
        charts.lines({"": (rates, np.interp(rates, *pairs.roc()))}, "false accepts", "true accepts", unit=True),
        charts.lines(shares, "similarity", "share of the pairs"),
    ]

    def gallery(title: str, numbers: np.ndarray) -> Gallery:
        pictures = []
        for number in numbers[:SHOWN]:
            both = [outcome.examples[side[number]] for side in (pairs.first, pairs.second)]
            caption = "\n".join([f"similarity {pairs.similarity[number]:.2f}", *(example.name for example in both)])
            pictures.append(picture(side_by_side(*(packs.picture(one.record, 160) for one in both)), caption))
        return Gallery(title, pictures, "A wrong label shows here first.", 250)

    return [
        Gallery("Pairs", curves, "No identity here was trained on.", charts.WIDTH),
        gallery("Two identities that look most alike", np.flatnonzero(~pairs.same)),
        gallery("One identity that looks least alike", np.flatnonzero(pairs.same)[::-1]),
    ]
