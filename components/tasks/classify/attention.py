"""Where a classifier looked when it was most wrong."""

import keras
import numpy as np

from convpipe.components.data.storage.packs import Packs
from convpipe.components.figures.blocks import Block, PictureGrid, picture
from convpipe.components.models.grad_cam import grad_cam
from convpipe.components.tasks.base.evaluator import EvalSet
from convpipe.components.tasks.base.network import Network
from convpipe.components.tasks.classify.prediction import Classification
from convpipe.components.tasks.classify.scores import Scores

SHOWN = 6
CAPTION = "Red marks what spoke for the wrong answer. If that is the background, the model has learnt a shortcut."


def attention_on_mistakes(
    network: Network, model: keras.Model, eval_set: EvalSet[Classification], packs: Packs
) -> list[Block]:
    scores, modality = Scores.of(eval_set), network.modality
    worst = scores.mistakes()[:SHOWN]
    if not worst:
        return []
    examples = [eval_set.examples[number] for number in worst]
    canvases = np.stack([modality.on_canvas(modality.stored(packs, example.record)) for example in examples])
    heats = grad_cam(model, network.preprocess(canvases), scores.predicted[worst].tolist())
    if heats is None:
        return []
    pictures = [
        picture(
            modality.picture(
                packs.array(example.record) if example.record.shape else packs.thumbnail(example.record, 224), heat
            ),
            f"labelled {example.labels.name}\nanswered {eval_set.classes[scores.predicted[number]]} "
            f"({scores.confidence[number]:.2f})",
        )
        for number, example, heat in zip(worst, examples, heats, strict=True)
    ]
    return [PictureGrid("Grad-CAM on the worst mistakes", pictures, CAPTION)]
