"""The `train` section of the config. What is left out is chosen by the method."""

from typing import Annotated, Literal

from pydantic import Field, model_validator

from convpipe.components.settings import Settings

BUDGETS = ("epochs", "steps", "minutes")


class TrainSettings(Settings):
    epochs: float | None = Field(None, gt=0)
    """The budget; give one of these three. Default: epochs, from the number of examples."""
    steps: int | None = Field(None, gt=0)
    """The budget in batches."""
    minutes: float | None = Field(None, gt=0)
    """The budget in time, for the train stage."""
    batch_size: int | None = Field(None, gt=0)
    """Of all devices and workers together. Default: by model and device."""
    optimizer: Literal["sgd", "momentum", "adam", "adamw", "muon"] | None = None
    """`momentum` is SGD with Nesterov's. Default: `adamw`, but `muon` for `fcos`."""
    learning_rate: float | None = Field(None, gt=0)
    """The peak; pretrained layers move at a fraction of it. Default: by model and optimizer."""
    weight_decay: float | None = Field(None, ge=0)
    """Decoupled, on kernels only. Default: by model and optimizer."""
    warmup: float = Field(0.1, ge=0, lt=1)
    """The share of the steps in which the rate rises; a cosine then takes it to 0."""
    freeze: Literal["backbone", "none"] | Annotated[int, Field(ge=0)] | None = None
    """`backbone`, `none`, or the first so many blocks. Default: [by model and device](models.md#transfer-learning)."""
    head_first: float = Field(0, ge=0, lt=1)
    """The share of the steps in which only the head trains."""
    backbone_rate: float | None = Field(None, gt=0)
    """The backbone's factor on the learning rate. Default: about 0.1 if pretrained."""
    accumulate: int = Field(1, ge=1, le=64)
    """A device's share of a batch goes through in so many parts, to save memory."""
    sync_batch_norm: bool = False
    """BatchNorm takes its statistics from all devices."""
    xla: bool | None = None
    """Default: on a GPU, but not with synchronised BatchNorm or determinism, which XLA cannot compile."""
    device: Literal["auto", "cpu", "gpu"] = "auto"
    """`auto` asks `nvidia-smi`; a GPU needs the `gpu` extra."""
    precision: Literal["auto", "float32", "mixed_bfloat16", "mixed_float16"] = "auto"
    """Of training; variables and exports are always float32."""
    deterministic: bool | None = None
    """TensorFlow's op determinism. Default: on a CPU; on a GPU, some gradients then raise."""
    tensorboard: bool = False
    """Write each check for `tensorboard --logdir WORKSPACE/artifacts/train`; needs the `tensorboard` extra."""

    @property
    def has_budget(self) -> bool:
        return any(getattr(self, name) is not None for name in BUDGETS)

    @model_validator(mode="after")
    def _one_budget(self) -> "TrainSettings":
        given = [name for name in BUDGETS if getattr(self, name) is not None]
        if len(given) > 1:
            raise ValueError(f"{' and '.join(given)} are both set. Keep one budget")
        if self.xla and (self.sync_batch_norm or self.deterministic):
            raise ValueError("XLA cannot compile synchronised BatchNorm or deterministic pooling. Leave xla out")
        return self
