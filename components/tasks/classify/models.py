"""The default classifier and input size for some data."""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from convpipe.components.data.classes import images_by_class
from convpipe.components.data.examples import Example, image_sizes
from convpipe.components.models import FIXED, architecture_named, require_architecture
from convpipe.components.models.settings import ModelSettings
from convpipe.components.settings.experiments import Space
from convpipe.components.tasks.base.models import Method, ModelFactory, Trials, weights_origin
from convpipe.components.tasks.base.sizing import scaled_sizes
from convpipe.components.tasks.base.spec import Details, ModelSpec
from convpipe.components.tasks.classify.choice import BOTH, QUICK, choose_network

THUMBNAIL = 48  # up to this side there is too little detail for ImageNet features to be worth their time
MOST_ELONGATED = 8
MOST_VALUES = {"signal": 4096, "volume": 64**3}
WHOLE_FRAME = 9 / 7  # the side of a whole photo, over that of the crops that ImageNet models train on


class ClassifierDetails(Details):
    class_counts: list[int]  # of the training images
    frozen: bool = False  # by default only the head trains
    learnt: ClassVar = ("frozen",)


class Classifiers(ModelFactory):
    """There is one method, so `model.name` names the backbone."""

    methods: ClassVar = {
        "softmax": Method(
            "convpipe.components.tasks.classify.network:Classifier",
            "convpipe.components.tasks.classify.objective:CrossEntropy",
        )
    }
    default_name = "resnet18"  # only as an example: `spec` chooses by the data

    def method(self, spec: ModelSpec) -> Method:
        return next(iter(self.methods.values()))

    def check(self, settings: ModelSettings) -> None:
        if settings.name and settings.backbone:
            raise ValueError("a classifier is its own backbone, so give model.name alone")
        if name := settings.name or settings.backbone:
            require_architecture("model", name)

    def spec(self, settings: ModelSettings, examples: Sequence[Example], classes: list[str], device: str) -> ModelSpec:
        first, counts = examples[0].record, images_by_class(examples)
        if first.shape:
            name = settings.network or "resnet8"
            weights = weights_origin(settings, name, first.modality)
            usual = np.median([example.record.shape[:-1] for example in examples], axis=0)
            shrunk = usual * min(1, (MOST_VALUES[first.modality] / usual.prod()) ** (1 / len(usual)))
            size = settings.sides(len(usual)) or tuple(np.maximum(shrunk.round(), 1).astype(int).tolist())
        else:
            height, width = np.median(image_sizes(examples), axis=0)
            name = settings.network or _default_model(settings, (height * width) ** 0.5, device)
            weights = weights_origin(settings, name)
            size = settings.sides(2) or _input_size(name, weights not in ("none", FIXED), height, width)
        return ModelSpec(
            self.task,
            name,
            name,
            weights,
            size,
            classes,
            ClassifierDetails(
                class_counts=[counts[one] for one in classes], frozen=name.startswith("dinov2") and weights != "none"
            ),
        )

    def search_space(self, spec: ModelSpec, is_frozen: bool) -> Space:
        if spec.modality != "image" or not spec.pretrained:
            return {}
        step = architecture_named(spec.name).size_step
        if not is_frozen or spec.name not in (QUICK, BOTH):
            return {"model.name": [spec.name], "model.input_size": scaled_sizes(spec.input_size, step=step)}
        choices = [
            {"name": spec.name, "input_size": size} for size in scaled_sizes(spec.input_size, (1.4, 2, 0.75), step)
        ]
        return {"model": [*choices, {"name": QUICK if spec.name == BOTH else BOTH}]}

    def choose(self, settings: ModelSettings, examples: Sequence[Example], trials: Trials) -> ModelSettings:
        first, side = examples[0].record, np.median(image_sizes(examples), axis=0).prod() ** 0.5
        if (
            settings.network
            or settings.weights not in (None, "imagenet")
            or first.shape
            or (side <= THUMBNAIL and not settings.weights)
        ):
            return settings
        return choose_network(settings, examples, trials)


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
        side, step, least = np.clip(2 * side, 64, WHOLE_FRAME * architecture.usual_size), architecture.size_step, 0
    else:
        side, step, least = np.clip(side, 64, architecture.usual_size), architecture.size_step, 0
    least = max(least or step, architecture.smallest_size)
    wider = np.clip(width / height, 1 / MOST_ELONGATED, MOST_ELONGATED) ** 0.5
    return max(least, step * round(side / wider / step)), max(least, step * round(side * wider / step))
