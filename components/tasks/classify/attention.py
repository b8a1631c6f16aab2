"""Where a classifier looked when it was most wrong."""

import keras
import numpy as np

from components.data.packs import Packs
from components.figures.blocks import Block, Gallery, picture
from components.models.looking import grad_cam
from components.tasks.classify.scores import Scores
from components.tasks.method import Method
from components.tasks.task import Outcome

SHOWN = 6
CAPTION = "Red marks what spoke for the wrong answer. If that is the background, the model has learnt a shortcut."


def attention_on_mistakes(method: Method, model: keras.Model, outcome: Outcome, packs: Packs) -> list[Block]:
    scores, kind = Scores.of(outcome), method.kind
    worst = scores.mistakes()[:SHOWN]
    if not worst:
        return []
    examples = [outcome.examples[number] for number in worst]
    canvases = np.stack([kind.on_canvas(kind.stored(packs, example.record)) for example in examples])
    heats = grad_cam(model, method.preprocessed(canvases), scores.predicted[worst].tolist())
    if heats is None:
        return []
    pictures = [
        picture(
            kind.picture(
                packs.array(example.record) if example.record.shape else packs.picture(example.record, 224), heat
            ),
            f"labelled {example.labels.name}\nanswered {outcome.classes[scores.predicted[number]]}",
        )
        for number, example, heat in zip(worst, examples, heats, strict=True)
    ]
    return [Gallery("Grad-CAM on the worst mistakes", pictures, CAPTION)]
