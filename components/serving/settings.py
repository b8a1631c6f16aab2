"""The `export` and `push` sections of the config."""

from typing import Annotated

from pydantic import AfterValidator, Field

from components.data.buckets import is_url
from components.serving.portable import FORMATS
from components.settings import Settings, require_known

EVERY_CLASS = "*"
Floors = dict[str, float | dict[str, float]]  # metric -> its floor, or the floors of some classes
Format = Annotated[str, AfterValidator(lambda name: require_known("format", name.lower(), ("saved_model", *FORMATS)))]


class ExportSettings(Settings):
    formats: list[Format] = Field(["saved_model"], min_length=1)

    @property
    def portable(self) -> list[str]:
        """The SavedModel is always written; these come beside it."""
        return [name for name in FORMATS if name in self.formats]


def _local(path: str) -> str:
    if is_url(path):
        raise ValueError("versions are published by renaming, so it must be a folder; copy from there to a bucket")
    return path


class PushSettings(Settings):
    to: Annotated[str, AfterValidator(_local)] | None = Field(
        None, min_length=1
    )  # default: serving/NAME in the workspace
    min: Floors = Field(default_factory=dict)
    max: dict[str, float] = Field(default_factory=dict)  # for the metrics of which less is better
    override: str | None = Field(None, min_length=1)  # why the gate's comparisons do not hold for this one run
