"""The `export` and `push` sections of the config."""

from typing import Literal

from pydantic import Field

from components.settings import Settings


class ExportSettings(Settings):
    formats: list[Literal["saved_model"]] = Field(["saved_model"], min_length=1)


class PushSettings(Settings):
    to: str | None = Field(None, min_length=1)  # default: serving/NAME in the workspace
    min: dict[str, float] = Field(default_factory=dict)
