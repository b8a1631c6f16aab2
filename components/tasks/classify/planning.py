"""The default classifier and input size for some data."""

from collections.abc import Sequence

import numpy as np

from components.data.classes import images_by_class
from components.data.examples import Example
from components.models import FIXED, architecture_named
from components.models.settings import ModelSettings
from components.tasks.task import Plan, image_sizes, weights_kind

THUMBNAIL = 48  # up to this side there is too little detail for ImageNet features to be worth their time
MOST_ELONGATED = 8
MOST_VALUES = {"signal": 4096, "volume": 64**3}
WHOLE_FRAME = 9 / 7


def plan_classifier(settings: ModelSettings, examples: Sequence[Example], classes: list[str], device: str) -> Plan:
    first, counts = examples[0].record, images_by_class(examples)
    if first.shape:
        name = settings.network or "resnet8"
        weights = weights_kind(settings, name, first.kind)
        usual = np.median([example.record.shape[:-1] for example in examples], axis=0)
        shrunk = usual * min(1, (MOST_VALUES[first.kind] / usual.prod()) ** (1 / len(usual)))
        size = settings.sides(len(usual)) or tuple(np.maximum(shrunk.round(), 1).astype(int).tolist())
    else:
        height, width = np.median(image_sizes(examples), axis=0)
        name = settings.network or _default_model(settings, (height * width) ** 0.5, device)
        weights = weights_kind(settings, name)
        size = settings.sides(2) or _input_size(name, weights not in ("none", FIXED), height, width)
    return Plan("classify", name, name, weights, size, classes, {"class_counts": [counts[name] for name in classes]})


def _default_model(settings: ModelSettings, side: float, device: str) -> str:
    if side <= THUMBNAIL and settings.weights in (None, "none"):
        return "resnet20" if device == "gpu" else "convnet"
    if device == "gpu":
        return "resnet18" if settings.weights == "none" else "resnet50"
    return "resnet8" if settings.weights == "none" else "mobilenetv3"


def _input_size(name: str, pretrained: bool, height: float, width: float) -> tuple[int, int]:
    """The usual shape of the images, at about the area that the model was made for."""
    architecture, side = architecture_named(name), (height * width) ** 0.5
    if architecture.usual_size <= THUMBNAIL:
        side, step, least = np.clip(side, 16, THUMBNAIL), 4, 16
    elif pretrained:
        # Small images are enlarged to the scale that the features know. These were learnt on crops, which show
        # things larger than a whole frame of the same size does.
        side, step, least = np.clip(2 * side, 64, WHOLE_FRAME * architecture.usual_size), 32, 32
    else:
        side, step, least = np.clip(side, 64, architecture.usual_size), 32, 32
    least = max(least, architecture.smallest_size)
    wider = np.clip(width / height, 1 / MOST_ELONGATED, MOST_ELONGATED) ** 0.5
    return max(least, step * round(side / wider / step)), max(least, step * round(side * wider / step))
