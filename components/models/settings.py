"""The `model` section of the config. What is left out is chosen from the data and the device."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, field_validator, model_validator

from convpipe.components.errors import InputError
from convpipe.components.models import CUSTOM, canonical_name, is_architecture
from convpipe.components.models.layer_list import Layers
from convpipe.components.settings import Settings

SERVING, RUN_PREFIX = "serving", "run:"
NAMED_WEIGHTS = ("imagenet", "none", SERVING)
Side = Annotated[int, Field(gt=0, le=4096)]


class ModelSettings(Settings):
    name: str | None = None
    """For a classifier, [a network](models.md); for another task, its method. Default: by data and device."""
    backbone: str | None = None
    """The network under such a method. Default: by device."""
    weights: str | None = Field(None, min_length=1)
    """`imagenet` (if it has any), `none`, timm's `.safetensors` file, or a [warm start](retraining.md#warm-start)."""
    input_size: Annotated[tuple[Side, ...], Field(min_length=1, max_length=3)] | None = None
    """A number, or one for each side, as `[height, width]`. Default: from the data."""
    channels: Annotated[Literal[1, 3], BeforeValidator(int)] | None = None
    """1 or 3: what the network sees of an image. Default: 3, but 1 for LeNet-5 on grey data."""
    layers: Layers | None = Field(None, min_length=1)
    """[A network of your own](models.md#your-own-network)."""
    max_latency_ms: float | None = Field(None, gt=0)
    """A classifier that [chooses its network](classification.md#defaults) takes one that answers so quickly here."""
    options: dict[str, Any] = Field(default_factory=dict)
    """The task's own; its page lists them."""

    @field_validator("input_size", mode="before")
    @classmethod
    def _as_sides(cls, size: Any) -> Any:
        return size if size is None or isinstance(size, list | tuple) else (size,)

    @field_validator("name", "backbone")
    @classmethod
    def _in_any_spelling(cls, name: str | None) -> str | None:
        return canonical_name(name) if name else None

    @field_validator("weights")
    @classmethod
    def _ignore_case(cls, text: str | None) -> str | None:
        return text.lower() if text and text.lower() in NAMED_WEIGHTS else text

    @model_validator(mode="after")
    def _one_network(self) -> "ModelSettings":
        if self.network and (self.network == CUSTOM) != bool(self.layers):
            raise ValueError(f"model.layers is the network '{CUSTOM}', so give it without another model's name")
        return self

    @property
    def network(self) -> str | None:
        """The architecture that they name, whether as the model or as its backbone."""
        named = self.name if self.name and is_architecture(self.name) else self.backbone
        return named or (CUSTOM if self.layers else None)

    def sides(self, rank: int) -> tuple[int, ...] | None:
        if self.input_size and len(self.input_size) not in (1, rank):
            raise InputError(f"model.input_size: this data has {rank} sides, so give one number or {rank}.")
        return self.input_size and self.input_size * (rank // len(self.input_size))

    @property
    def weights_file(self) -> str | None:
        return None if self.weights in NAMED_WEIGHTS else self.weights
