"""Keys of the config that several tasks have."""

from collections.abc import Sequence
from typing import Annotated

from pydantic import Field

from convpipe.components.data.examples import Example
from convpipe.components.errors import InputError, suggest
from convpipe.components.settings import Settings


class RecallSettings(Settings):
    recall: dict[str, Annotated[float, Field(gt=0, le=1)]] = Field(default_factory=dict, max_length=1)

    """`{CLASS: 0.95}`: choose, on validation, the threshold that finds this share of one class."""

    def check_recall(self, validation: Sequence[Example], classes: list[str]) -> None:
        for name in self.recall:
            if not any(name in example.labels.class_names() for example in validation):
                raise InputError(
                    f"evaluate.recall: no validation image has the class '{name}'. {suggest(name, classes)}"
                )
