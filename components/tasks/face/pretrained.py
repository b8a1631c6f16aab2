"""`pretrained:faces`."""

import keras

from convpipe.components.models.settings import ModelSettings
from convpipe.components.ops.pixels import Decoding
from convpipe.components.tasks import task_named
from convpipe.components.tasks.base.spec import ModelSpec
from convpipe.components.tasks.face.models import FOR_PEOPLE
from convpipe.components.tasks.face.settings import FaceOptions
from convpipe.components.tasks.resolve import build_model


def faces() -> tuple[keras.Model, ModelSpec]:
    options = FaceOptions(people=True).model_dump(mode="json")
    spec = ModelSpec("face", "triplet", FOR_PEOPLE, "imagenet", (150, 150), [], options=options, decoding=Decoding())
    return build_model(task_named(spec.task).network(spec), ModelSettings(), spec.weights), spec
