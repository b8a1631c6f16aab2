"""The `data` section of the config."""

from typing import Annotated, Literal

from pydantic import AfterValidator, Field, model_validator

from components.data.readers import all_readers
from components.settings import Settings, require_known


class Shares(Settings):
    """Shares of the examples, for the splits that the data does not bring."""

    train: float | None = Field(None, gt=0, lt=1)
    validation: float = Field(0.15, gt=0, lt=1)
    test: float = Field(0.15, gt=0, lt=1)

    @model_validator(mode="after")
    def _add_up(self) -> "Shares":
        rest = 1 - self.validation - self.test
        if rest <= 0 or (self.train is not None and abs(self.train - rest) > 1e-6):
            raise ValueError("train, validation and test must add up to 1")
        return self


class DataSettings(Settings):
    path: str = Field(min_length=1)
    format: Annotated[str, AfterValidator(lambda name: require_known("format", name, all_readers()))] | None = None
    kind: Literal["image", "signal", "volume"] | None = None
    splits: Shares = Field(default_factory=Shares)
    split_seed: int = 0
    classes: list[str] | None = Field(None, min_length=1)
    group_by: str | None = Field(None, min_length=1)
    max_bad: float = Field(0.2, ge=0, le=1)  # the share of labelled examples that may be set aside
    max_side: int = Field(1024, ge=32)
