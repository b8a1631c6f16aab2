"""The model spec: a model with every default resolved. Exports store it."""

from dataclasses import dataclass, field
from typing import Annotated, Any, ClassVar, TypeVar

from pydantic import BaseModel, ConfigDict, Field, SerializeAsAny

from convpipe.components.models.layer_list import Layers
from convpipe.components.ops.pixels import ALL_LEVELS, Decoding
from convpipe.components.terminal.progress import counted
from convpipe.components.transforms.filters import Filters

D = TypeVar("D", bound="Details")
DECODING_OF_FORMAT_1 = Decoding(composite=False, levels=ALL_LEVELS)  # exports of that format state none


class Details(BaseModel):
    """What a method takes from the training data, such as anchors. Each method's subclass names the fields."""

    model_config = ConfigDict(frozen=True, extra="allow", defer_build=True)
    learnt: ClassVar[tuple[str, ...]] = ()  # the weights are fitted to these fields, so a warm start keeps them

    def as_type(self, subclass: type[D]) -> D:
        """A stored spec is read without knowing its method, which gives the fields their types with this."""
        return subclass.model_validate(self.model_dump())


@dataclass(frozen=True)
class ModelSpec:
    task: str
    name: str
    backbone: str
    weights: str  # "imagenet", "none", "file" or FIXED. A warm start keeps its first ancestor's
    input_size: tuple[int, ...]
    classes: list[str]
    details: SerializeAsAny[Details] = field(default_factory=Details)
    inherited: list[str] | None = None  # with a warm start, the classes whose outputs are the parent's
    continues: bool = False  # the whole head is the parent's, for the same input size and options
    modality: Annotated[str, Field(alias="kind")] = "image"
    channels: int = 3  # of an input
    grey: bool = False  # the network sees one channel of an image
    statistics: tuple[list[float], list[float]] | None = None  # each channel's mean and deviation, if it is no image
    layers: Layers = field(default_factory=list)
    preprocess: Filters = field(default_factory=list)
    options: dict[str, Any] = field(default_factory=dict)  # the task's, with their defaults
    decoding: Decoding = DECODING_OF_FORMAT_1

    @property
    def pretrained(self) -> bool:
        return self.weights != "none"

    @property
    def title(self) -> str:
        return self.name if self.name == self.backbone else f"{self.name} on {self.backbone}"

    @property
    def job(self) -> str:
        """What the model takes and gives. A serving folder holds models of one job only."""
        return f"{self.task}, on {self.modality}s of {counted(self.channels, 'channel')}"

    def has_method_of(self, other: "ModelSpec") -> bool:
        return (self.task, self.name) == (other.task, other.name)
