"""Which labelled examples a task can learn from."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar

from convpipe.components.data.classes import images_by_class, natural_order
from convpipe.components.data.examples import Example, Finding

Checked = tuple[list[Example], list[Finding]]  # the examples that pass, and what was wrong


class LabelHandler(ABC):
    label_type: ClassVar[str]  # what it asks the readers for: "classify", "detect", "landmarks" or UNLABELLED
    modalities: ClassVar[tuple[str, ...]] = ("image",)
    class_noun: ClassVar[str] = "class"
    empty_images: ClassVar[str | None] = None  # the default of data.empty_images
    has_identities: ClassVar[bool] = False  # it fills `Labels.identity`
    # Follows the message that a split is too small.
    requirement: ClassVar[str] = "A class needs at least three different images or groups, and one name in all splits."

    @abstractmethod
    def validate(self, examples: Sequence[Example]) -> Checked:
        """Mend the labels that can be mended, and leave out the examples whose labels cannot."""

    def restrict(self, examples: Sequence[Example], classes: Sequence[str]) -> list[Example]:
        """The examples as a model of only these classes sees them, without those that are then of no use."""
        return list(examples)

    def supported(self, examples: Sequence[Example]) -> Checked:
        """Once the classes are chosen, set aside the examples that the task cannot express."""
        return list(examples), []

    def classes_of(self, examples: Sequence[Example]) -> list[str]:
        return natural_order(images_by_class(examples))

    def check_classes(self, classes: list[str]) -> None:
        """Raise InputError if nothing can be learnt from these."""
        return

    def can_train(self, examples: Sequence[Example]) -> bool:
        return self.can_evaluate(examples)

    def can_evaluate(self, examples: Sequence[Example]) -> bool:
        """Whether the metrics are defined for these."""
        return bool(examples)
