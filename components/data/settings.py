"""The `data` section of the config."""

from typing import Annotated, Literal

from pydantic import AfterValidator, Field, model_validator

from convpipe.components.data.readers import all_readers
from convpipe.components.errors import require_known
from convpipe.components.settings import Settings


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
    """A folder, a file, an archive, a bucket's URL, `sample:NAME` or `tfds:NAME`; see [Data](data.md)."""
    format: Annotated[str, AfterValidator(lambda name: require_known("format", name, all_readers()))] | None = None
    """One of [the formats](data.md#formats). Default: inferred."""
    kind: Literal["image", "signal", "volume"] | None = None
    """What the rows of an array are. Default: from its shape."""
    splits: Shares = Field(default_factory=Shares)
    """Shares of the splits that the data does not bring."""
    split_seed: int = 0
    """Another one draws other splits."""
    classes: list[str] | None = Field(None, min_length=1)
    """The classes to use, in this order. Default: all, in [the order that they have](data.md#classes)."""
    empty_images: Literal["background", "skip"] | None = None
    """What [an image without a box](data.md#images-without-a-box) is, where the data leaves that open."""
    group_by: str | None = Field(None, min_length=1)
    """A pattern on the path, or a CSV column; each group stays in one split."""
    corrections: str | None = Field(None, min_length=1)
    """The file of [corrections](labelling.md#corrections). Default: `NAME.corrections.json` beside the workspace."""
    max_bad: float = Field(0.2, ge=0, le=1)
    """The share of labelled examples that may be left out."""
    max_side: int = Field(1024, ge=32)
    """Larger images also get a copy of this size to train from; evaluation uses the originals."""
