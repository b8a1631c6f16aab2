"""The face models, and their default input size."""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from convpipe.components.data.examples import Example, image_sizes
from convpipe.components.models import architecture_named
from convpipe.components.models.settings import ModelSettings
from convpipe.components.tasks.base.models import Method, ModelFactory, default_backbone, weights_origin
from convpipe.components.tasks.base.spec import Details, ModelSpec
from convpipe.components.tasks.face.labels import identity_list
from convpipe.components.tasks.face.settings import FaceOptions


class FaceDetails(Details):
    identities: list[str]  # those of the training split, as `identity_of` gives them


class Embedders(ModelFactory):
    methods: ClassVar = {
        "triplet": Method(
            "convpipe.components.tasks.face.network:Embedder",
            "convpipe.components.tasks.face.objective:TripletObjective",
        ),
        "pairs": Method(
            "convpipe.components.tasks.face.network:PairClassifier",
            "convpipe.components.tasks.face.objective:PairObjective",
        ),
        "arcface": Method(
            "convpipe.components.tasks.face.network:ArcFace",
            "convpipe.components.tasks.face.objective:ArcFaceObjective",
        ),
    }
    options = FaceOptions

    discloses = "how many people it trained on, but no name"

    def spec(self, settings: ModelSettings, examples: Sequence[Example], classes: list[str], device: str) -> ModelSpec:
        backbone = default_backbone(settings, device)
        weights, shape = weights_origin(settings, backbone), np.median(image_sizes(examples), axis=0)
        side = 64 if architecture_named(backbone).usual_size < 64 else 160 if weights != "none" else 112
        usual = tuple(((shape * side / shape.prod() ** 0.5 / 16).round().clip(2, 16) * 16).astype(int).tolist())
        details = FaceDetails(identities=sorted(set(identity_list(examples))))
        return self.default_spec(settings, device, settings.sides(2) or usual, [], details)
