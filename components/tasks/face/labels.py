"""A face model's labels and inputs. There are no classes: the model is for identities that it never saw."""

from collections.abc import Sequence
from dataclasses import replace
from typing import ClassVar

from convpipe.components.data.examples import Example, Finding, Labels, content_id
from convpipe.components.tasks.base.labels import Checked, LabelHandler
from convpipe.components.tasks.base.preprocessor import Preprocessor


class IdentityLabels(LabelHandler):
    label_type = "classify"
    has_identities = True
    requirement = (
        "Each split takes two identities of its own, one of them with two photos. Add some, or raise data.splits."
    )

    def validate(self, examples: Sequence[Example]) -> Checked:
        message = "It has no identity, so it is left out. Give it one."
        kept = [
            replace(one, labels=Labels(identity=identity_of(one.labels.name))) for one in examples if one.labels.name
        ]
        return kept, [Finding("orphan", example.name, message) for example in examples if not example.labels.name]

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


def identity_of(name: str) -> str:
    """A guess can be tested against this, so an export holds it only blinded; see `data.secrets`."""
    return content_id(f"identity:{name.casefold()}".encode())


def identity_list(examples: Sequence[Example]) -> list[str]:
    return [str(example.labels.identity) for example in examples]
