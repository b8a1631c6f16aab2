"""The report's tables and pictures for landmarks."""

import numpy as np

from components.data.packs import Packs
from components.figures import charts
from components.figures.blocks import Block, Gallery, picture, table
from components.figures.drawing import with_points
from components.tasks.landmarks.layout import places_of
from components.tasks.task import Outcome

SHOWN, SIDE = 8, 400


def explain(outcome: Outcome, errors: np.ma.MaskedArray, packs: Packs) -> list[Block]:
    """`errors` is [images, points]."""
    each = errors.mean(axis=1)
    order = np.ma.argsort(each)[: each.count()]
    limits = np.linspace(0, max(0.1, np.quantile(each.compressed(), 0.95)), 100)
    series = {"images": each.compressed(), "single points": errors.compressed()}
    shares = {name: (limits, np.searchsorted(np.sort(own), limits, "right") / len(own)) for name, own in series.items()}
    curve = charts.lines(shares, "normalised error", "share within it")
    rows = zip(outcome.classes, errors.count(axis=0).tolist(), errors.mean(axis=0).tolist(), strict=True)

    def gallery(title: str, numbers: np.ndarray) -> Gallery:
        pictures = []
        for number in numbers:
            example = outcome.examples[number]
            image, scale = packs.picture(example.record, SIDE), SIDE / max(example.record.width, example.record.height)
            image = image.resize(
                (max(1, round(example.record.width * scale)), max(1, round(example.record.height * scale)))
            )
            image = with_points(image, places_of(example, outcome.classes) * scale, "#00e060")
            image = with_points(image, outcome.answers[number]["points"] * scale, "#ff2020")
            pictures.append(picture(image, f"nme {each[number]:.3f}\n{example.name}"))
        return Gallery(title, pictures, "The labels are green, the model's points red.", 250)

    return [
        Gallery("Error curve", [curve], width=charts.WIDTH),
        table("By point", ["point", "labels", "nme"], rows, folded=len(outcome.classes) > 30),
        gallery("Typical images", order[max(0, len(order) // 2 - SHOWN // 4) :][: SHOWN // 2]),
        gallery("Worst images", order[::-1][:SHOWN]),
    ]
