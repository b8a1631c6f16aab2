"""The `model` section of the config. What is left out is chosen from the data and the device."""

from typing import Annotated, Any

from pydantic import Field, field_validator

from components.settings import Settings

SERVING, RUN_PREFIX = "serving", "run:"
NAMED_WEIGHTS = ("imagenet", "none", SERVING)
Side = Annotated[int, Field(gt=0, le=4096)]


class ModelSettings(Settings):
    name: str | None = None
    backbone: str | None = None
    weights: str | None = Field(None, min_length=1)
    input_size: tuple[Side, Side] | None = None  # height, width

    @field_validator("input_size", mode="before")
    @classmethod
    def _height_and_width(cls, size: Any) -> Any:
        return size if size is None or isinstance(size, list | tuple) else (size, size)

    @field_validator("name", "backbone", "weights")
    @classmethod
    def _ignore_case(cls, text: str | None, info: Any) -> str | None:
        is_name = text and (info.field_name != "weights" or text.lower() in NAMED_WEIGHTS)
        return text.lower() if text and is_name else text

    @property
    def weights_file(self) -> str | None:
        return None if self.weights in NAMED_WEIGHTS else self.weights
