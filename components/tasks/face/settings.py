"""The keys of the config that are for faces."""

from typing import Literal

from pydantic import Field

from convpipe.components.settings import Settings


class FaceOptions(Settings):
    people: bool | None = None  # it finds and aligns the faces itself
    embedding_size: int = Field(128, ge=2, le=2048)
    photos_each: int = Field(4, ge=2, le=32)  # K
    margin: float | None = Field(None, gt=0, le=2)
    mining: Literal["semi_hard", "hard"] = "semi_hard"
    comparison: Literal["difference", "chi_squared"] = "difference"


class FaceEvaluateSettings(Settings):
    false_accepts: float = Field(0.01, ge=1e-6, le=0.1)
    """For faces: the share of pairs of two identities that the threshold lets pass."""
