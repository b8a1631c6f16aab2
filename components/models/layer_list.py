"""The `model.layers` list of the config."""

from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from convpipe.components.errors import require_known
from convpipe.components.ops.filters.kernels import KERNELS
from convpipe.components.settings import Settings, Steps

Window = Annotated[int, Field(gt=0, le=255)]
Function = Literal["relu", "leaky_relu", "gelu", "silu", "tanh", "sigmoid", "linear"]
Padding = Literal["valid", "same"]


class Conv(Settings):
    filters: int = Field(gt=0, le=8192)
    size: Window | tuple[Window, ...] = 3
    stride: Window = 1
    padding: Padding = "same"
    activation: Function = "relu"
    batch_norm: bool = False  # between the convolution and its activation


class Filter(Settings):
    """A learnable kernel for each channel."""

    kernel: Annotated[str, AfterValidator(lambda name: require_known("kernel", name, KERNELS))] = "identity"
    padding: Padding = "same"


class Pool(Settings):
    kind: Literal["max", "average"] = "max"
    size: Window | tuple[Window, ...] = 2
    stride: Window | None = None  # default: its size
    padding: Padding = "valid"


class GlobalPool(Settings):
    kind: Literal["max", "average"] = "average"


class Dense(Settings):
    units: int = Field(gt=0, le=65536)
    activation: Function = "relu"


class Dropout(Settings):
    rate: float = Field(0.5, ge=0, lt=1)


class Activation(Settings):
    function: Function = "relu"


class BatchNorm(Settings):
    pass


class Flatten(Settings):
    pass


LAYERS = Steps[Settings](
    "layer",
    {
        "conv": Conv,
        "filter": Filter,
        "pool": Pool,
        "global_pool": GlobalPool,
        "flatten": Flatten,
        "dense": Dense,
        "dropout": Dropout,
        "batch_norm": BatchNorm,
        "activation": Activation,
    },
)
Layers = list[Annotated[Settings, LAYERS.validator, LAYERS.serialiser]]
