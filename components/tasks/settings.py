"""The `evaluate` section of the config."""

from collections.abc import Sequence
from typing import Annotated

from pydantic import Field

from components.data.examples import Example
from components.errors import InputError, suggest
from components.settings import Settings


class EvaluateSettings(Settings):
    recall: dict[str, Annotated[float, Field(gt=0, le=1)]] = Field(default_factory=dict, max_length=1)
    """`{CLASS: 0.95}`: choose, on validation, the threshold that finds this share of one class."""
    false_accepts: float = Field(0.01, ge=1e-6, le=0.1)
    """For faces: the share of pairs of two identities that the threshold lets pass."""

    def check(self, validation: Sequence[Example], classes: list[str]) -> None:
        for name in self.recall:
            if not any(name in example.labels.class_names() for example in validation):
                raise InputError(
                    f"evaluate.recall: no validation image has the class '{name}'. {suggest(name, classes)}"
                )
