"""`pretrained:imagenet`."""

import keras

from convpipe.components.models import create
from convpipe.components.models.imagenet_classes import class_names
from convpipe.components.ops.pixels import Decoding
from convpipe.components.tasks.base.spec import ModelSpec

NETWORK, SIDE = "resnet50", 256


def imagenet() -> tuple[keras.Model, ModelSpec]:
    spec = ModelSpec("classify", NETWORK, NETWORK, "imagenet", (SIDE, SIDE), class_names(), decoding=Decoding())
    return create(NETWORK, 1000, SIDE, "imagenet"), spec
