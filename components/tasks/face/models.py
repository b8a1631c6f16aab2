"""The face models, and their default input size."""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from convpipe.components.data.examples import Example, image_sizes
from convpipe.components.errors import InputError
from convpipe.components.models import architecture_named
from convpipe.components.models.settings import ModelSettings
from convpipe.components.ops.canvas import Canvas
from convpipe.components.tasks.base.models import Method, ModelFactory, Trials, default_backbone, weights_origin
from convpipe.components.tasks.base.spec import Details, ModelSpec
from convpipe.components.tasks.face.crops import backend_for
from convpipe.components.tasks.face.finding import find_faces
from convpipe.components.tasks.face.labels import identity_list
from convpipe.components.tasks.face.settings import FaceOptions

FOR_PEOPLE = "dlib_resnet"
SEARCHED, PEOPLE_SHARE = 40, 0.7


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
    default_name = "pairs"
    options = FaceOptions

    discloses = "how many people it trained on, but no name"

    def choose(self, settings: ModelSettings, examples: Sequence[Example], trials: Trials) -> ModelSettings:
        people = FaceOptions.model_validate(settings.options).people
        if people is None:
            people = _shows_people(settings, examples, trials)
        return settings.model_copy(update={"options": settings.options | {"people": people}})

    def spec(self, settings: ModelSettings, examples: Sequence[Example], classes: list[str], device: str) -> ModelSpec:
        people = FaceOptions.model_validate(settings.options).people
        if people and not settings.network and settings.weights in (None, "imagenet"):
            settings = settings.model_copy(update={"backbone": FOR_PEOPLE})
        backbone = default_backbone(settings, device)
        architecture, is_pretrained = architecture_named(backbone), weights_origin(settings, backbone) != "none"
        shape = np.ones(2) if people else np.median(image_sizes(examples), axis=0)
        side, step = (
            64 if architecture.usual_size < 64 else 160 if is_pretrained else 112,
            min(16, architecture.size_step),
        )
        usual = (shape * side / shape.prod() ** 0.5 / step).round().clip(2, 16) * step
        size = (architecture.usual_size,) * 2 if backbone == FOR_PEOPLE else tuple(usual.astype(int).tolist())
        details = FaceDetails(identities=sorted(set(identity_list(examples))))
        if not is_pretrained and len(details.identities) < 2:
            raise InputError("One identity is left to train on. Add some, or start from pretrained weights.")
        return self.default_spec(settings, device, settings.sides(2) or size, [], details)


def _shows_people(settings: ModelSettings, examples: Sequence[Example], trials: Trials) -> bool:
    from convpipe.components.models.yunet import weights_path

    try:  # a model from random weights downloads nothing
        weights_path(offline=not trials.spec(settings).pretrained)
    except InputError as error:
        if not settings.network and settings.weights != "none":
            raise InputError(f"{error} If these are not people, set model.options.people=false.") from error
        trials.note("people", "unknown without the face detector, so whole photos count; see model.options.people")
        return False
    some = sorted(examples, key=lambda example: example.record.id)[:SEARCHED]
    photos = (trials.packs.thumbnail(example.record, 640) for example in some)
    count = sum(len(find_faces(backend_for(photo, Canvas(1, 1)))) > 0 for photo in photos)
    people = count >= PEOPLE_SHARE * len(some)
    trials.note("people" if people else "not people", f"{count} of {len(some)} photos show a face")
    return people
