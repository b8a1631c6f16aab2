"""A face model's labels and inputs. There are no classes: the model is for identities that it never saw."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, ClassVar

from convpipe.components.data.examples import Example, Finding, Labels, content_id
from convpipe.components.modalities.base import Modality
from convpipe.components.tasks.base.labels import Checked, LabelHandler
from convpipe.components.tasks.base.multi_pass import MultiPass
from convpipe.components.tasks.base.preprocessor import Preprocessor
from convpipe.components.tasks.base.spec import ModelSpec
from convpipe.components.tasks.face.crops import FaceCrops
from convpipe.components.tasks.face.finding import FacePasses
from convpipe.components.transforms.base import Sample


class IdentityLabels(LabelHandler):
    label_type = "classify"
    has_identities = True
    requirement = (
        "Training takes five identities, since validation and test each need two, with two photos. Add some, or "
        "raise data.splits. For people, `convpipe faces enroll` needs no training."
    )

    def validate(self, examples: Sequence[Example]) -> Checked:
        message = "It has no identity, so it is left out. Give it one."
        kept = [
            replace(one, labels=Labels(identity=identity_of(one.labels.name))) for one in examples if one.labels.name
        ]
        return kept, [Finding("orphan", example.name, message) for example in examples if not example.labels.name]

    def can_train(self, examples: Sequence[Example]) -> bool:
        return bool(examples)  # pretrained weights need none

    def can_evaluate(self, examples: Sequence[Example]) -> bool:
        return 2 <= len(set(identity_list(examples))) < len(examples)


class FacePreprocessor(Preprocessor):
    default_augment: ClassVar = [
        "flip",
        "scale",
        "translate",
        "rotate",
        {"colour_jitter": {"brightness": 0.3, "contrast": 0.3, "saturation": 0.3}},
    ]

    def modality(self, spec: ModelSpec) -> Modality:
        usual = super().modality(spec)
        return FaceCrops(usual.size, decoding=usual.decoding) if spec.options.get("people") else usual

    def multi_pass(self, spec: ModelSpec) -> MultiPass | None:
        return FacePasses(spec.input_size, spec.options["embedding_size"]) if spec.options.get("people") else None

    def sample(self, example: Example, image: Any, classes: list[str]) -> Sample:
        return Sample(image, image.shape[1], image.shape[0])


def identity_of(name: str) -> str:
    """A guess can be tested against this, so an export holds it only blinded; see `data.secrets`."""
    return content_id(f"identity:{name.casefold()}".encode())


def identity_list(examples: Sequence[Example]) -> list[str]:
    return [str(example.labels.identity) for example in examples]
