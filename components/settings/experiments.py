"""The `tune` and `mlflow` sections of the config. Neither enters an artifact's name."""

from typing import Annotated, Any
from urllib.parse import urlsplit

from pydantic import Discriminator, Field, Tag, field_validator, model_validator

from convpipe.components.settings import Settings

SEARCHABLE = ("model", "train", "augment", "preprocess")  # the others would change what validation measures


class Range(Settings):
    """Whole numbers, if both ends are."""

    low: int | float
    high: int | float
    log: bool = False

    @model_validator(mode="after")
    def _in_order(self) -> "Range":
        if self.low >= self.high or (self.log and self.low <= 0):
            raise ValueError("low must be below high, and above 0 with log")
        return self


Dimension = Annotated[
    Annotated[Range, Tag("[range]")] | Annotated[list[Any], Field(min_length=1), Tag("[choices]")],
    Discriminator(lambda value: "[range]" if isinstance(value, dict | Range) else "[choices]"),
]
Space = dict[str, Range | list[Any]]  # by dotted key


class TuneSettings(Settings):
    space: dict[str, Dimension] = Field(default_factory=dict)
    """[What `convpipe tune` searches](experiments.md#a-search-space-of-your-own). Default: by task."""

    @field_validator("space", mode="before")
    @classmethod
    def _as_dotted_keys(cls, space: Any) -> Any:
        """Sections may be nested, as they are in the config and by --set."""
        if not isinstance(space, dict):
            return space
        flat: dict[str, Any] = {}
        for key, value in space.items():
            if isinstance(value, dict) and not value.keys() & Range.model_fields.keys():
                flat |= cls._as_dotted_keys({f"{key}.{inner}": own for inner, own in value.items()})
            elif str(key).partition(".")[0] in SEARCHABLE:
                flat[key] = value
            else:
                raise ValueError(f"{key} cannot be searched. Choose keys of {', '.join(SEARCHABLE)}")
        return flat


class MlflowSettings(Settings):
    uri: str | None = None
    """[The MLflow server](experiments.md#mlflow) that each run is logged to; needs the `mlflow` extra."""
    experiment: str | None = Field(None, min_length=1)
    """Default: the run's name."""

    @field_validator("uri")
    @classmethod
    def _without_a_password(cls, uri: str | None) -> str | None:
        if uri is not None and (urlsplit(uri).scheme not in ("http", "https") or not urlsplit(uri).hostname):
            raise ValueError("give the server's address, such as http://127.0.0.1:5000")
        if uri and urlsplit(uri).username:
            raise ValueError("the config is stored with each run, so use MLFLOW_TRACKING_USERNAME and _PASSWORD")
        return uri
