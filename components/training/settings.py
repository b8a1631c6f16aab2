"""The `train` section of the config. What is left out is chosen by the method."""

from typing import Annotated, Literal

from pydantic import Field, model_validator

from components.settings import Settings

BUDGETS = ("epochs", "steps", "minutes")


class TrainSettings(Settings):
    epochs: float | None = Field(None, gt=0)
    steps: int | None = Field(None, gt=0)
    minutes: float | None = Field(None, gt=0)
    batch_size: int | None = Field(None, gt=0)
    optimizer: Literal["sgd", "momentum", "adam", "adamw"] = "adamw"
    learning_rate: float | None = Field(None, gt=0)
    weight_decay: float | None = Field(None, ge=0)
    warmup: float = Field(0.1, ge=0, lt=1)
    freeze: Literal["backbone", "none"] | Annotated[int, Field(ge=0)] | None = None  # or the first so many blocks
    head_first: float = Field(0, ge=0, lt=1)  # the share of the steps in which only the head trains
    backbone_rate: float | None = Field(None, gt=0)  # a factor on the learning rate
    accumulate: int = Field(1, ge=1, le=64)  # parts that a replica's share of a batch goes through in
    sync_batch_norm: bool = False
    xla: bool | None = None  # on a GPU
    device: Literal["auto", "cpu", "gpu"] = "auto"
    precision: Literal["auto", "float32", "mixed_bfloat16", "mixed_float16"] = "auto"
    deterministic: bool | None = None  # on a CPU unless false, on a GPU only if true
    tensorboard: bool = False

    @model_validator(mode="after")
    def _one_budget(self) -> "TrainSettings":
        given = [name for name in BUDGETS if getattr(self, name) is not None]
        if len(given) > 1:
            raise ValueError(f"{' and '.join(given)} are both set. Keep one budget")
        if self.xla and (self.sync_batch_norm or self.deterministic):
            raise ValueError("XLA cannot compile synchronised BatchNorm or deterministic pooling. Leave xla out")
        return self
