"""The `evaluate` section of the config."""

from typing import Annotated

from pydantic import Field

from components.settings import Settings


class EvaluateSettings(Settings):
    # One class and the share of it that must be found. Its threshold is chosen on the validation split.
    recall: dict[str, Annotated[float, Field(gt=0, le=1)]] = Field(default_factory=dict, max_length=1)
    false_accepts: float = Field(0.01, ge=1e-6, le=0.1)  # of the pairs of two identities
