"""The `push` section of the config."""

from typing import Annotated

from pydantic import AfterValidator, Field

from convpipe.components.data.storage.buckets import is_url
from convpipe.components.settings import Settings

EVERY_CLASS = "*"
Floors = dict[str, float | dict[str, float]]  # metric -> its floor, or the floors of some classes


def _local(path: str) -> str:
    if is_url(path):
        raise ValueError("versions are published by renaming, so it must be a folder; copy from there to a bucket")
    return path


class PushSettings(Settings):
    to: Annotated[str, AfterValidator(_local)] | None = Field(None, min_length=1)
    """[The serving folder](retraining.md). Default: `serving/NAME` in the workspace."""
    min: Floors = Field(default_factory=dict)
    """`{METRIC: FLOOR}` or `{METRIC: {CLASS: FLOOR}}`: a model whose test figure is lower is not pushed."""
    max: dict[str, float] = Field(default_factory=dict)
    """`{METRIC: LIMIT}`, where less is better, as with `nme`."""
    override: str | None = Field(None, min_length=1)
    """By `--set` only: the reason to push although [the gate](retraining.md#the-gate) objects."""
