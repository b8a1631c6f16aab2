"""The table of filters, for `preprocess` and `convpipe filter`. Each makes an RGB picture in 0..255 of another."""

import math
from pkgutil import resolve_name
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from pydantic import AfterValidator, Field, field_validator, model_validator

from convpipe.components.errors import require_known
from convpipe.components.ops.filters.kernels import BORDERS, EDGE_SMOOTHING, KERNELS, gaussian
from convpipe.components.ops.images import LUMA
from convpipe.components.settings import Settings, Steps

Border = Annotated[str, AfterValidator(lambda name: require_known("border", name, BORDERS))]
Sigma = Annotated[float, Field(ge=0.1, le=30)]
MOST_KERNEL_SIDE = 31


def _odd(size: int) -> int:
    if size % 2 == 0:
        raise ValueError(f"it must be odd, and it is {size}")
    return size


class Filter(Settings):
    """Its fields are the arguments of `function`."""

    function: ClassVar[str]  # as "module:function"
    keeps_places: ClassVar[bool] = True  # so that boxes and points still fit
    mixes_channels: ClassVar[bool] = False  # it works on the grey image
    is_portable: ClassVar[bool] = True  # to ONNX and LiteRT

    def __call__(self, images: Any) -> Any:
        import tensorflow as tf

        values = resolve_name(self.function)(images, **dict(self))
        values = tf.clip_by_value(self.as_picture(tf.cast(values, tf.float32)), 0, 255)
        return values if values.shape[-1] == images.shape[-1] else tf.tile(values, [1, 1, 1, images.shape[-1]])

    def as_picture(self, values: Any) -> Any:
        return values


class Bordered(Filter):
    border: Border = "mirror"
    value: float = Field(0, ge=0, le=255)  # of a constant border

    @model_validator(mode="after")
    def _value_is_used(self) -> "Bordered":
        if self.value and self.border != "constant":
            raise ValueError("value is that of a constant border. Set border to constant")
        return self


class Correlate(Bordered):
    """A kernel that adds up to 0 responds with both signs, so its 0 becomes grey, and its extremes black and white."""

    function = "convpipe.components.ops.filters.linear:correlate"
    kernel: str | list[list[float]] = "identity"
    stride: int = Field(1, ge=1)
    output: Literal["valid", "same", "full"] = "same"

    @field_validator("kernel")
    @classmethod
    def _named_or_a_matrix(cls, kernel: str | list[list[float]]) -> Any:
        if isinstance(kernel, str):
            return require_known("kernel", kernel, KERNELS)
        if len({len(row) for row in kernel}) != 1 or not 0 < len(kernel[0]) <= MOST_KERNEL_SIDE >= len(kernel):
            raise ValueError(f"give up to {MOST_KERNEL_SIDE} rows of one length, up to {MOST_KERNEL_SIDE}")
        return kernel

    @property
    def keeps_places(self) -> bool:  # type: ignore[override]
        return (self.stride, self.output) == (1, "same")

    def as_picture(self, values: Any) -> Any:
        kernel = KERNELS[self.kernel] if isinstance(self.kernel, str) else np.array(self.kernel)
        total = float(np.abs(kernel).sum())
        return 127.5 + values / total if abs(kernel.sum()) < 1e-6 * total else values


class Convolve(Correlate):
    function = "convpipe.components.ops.filters.linear:convolve"


class Shift(Bordered):
    function = "convpipe.components.ops.filters.smoothing:shift"
    border: Border = "zero"
    right: int = Field(0, ge=-4096, le=4096)
    down: int = Field(0, ge=-4096, le=4096)


class Box(Bordered):
    function = "convpipe.components.ops.filters.smoothing:box_blur"
    size: int = Field(3, ge=1, le=181)


class Gaussian(Bordered):
    function = "convpipe.components.ops.filters.smoothing:gaussian_blur"
    sigma: Sigma = 1
    size: int | None = Field(None, ge=1, le=181)


class Sharpen(Bordered):
    function = "convpipe.components.ops.filters.smoothing:sharpen"
    amount: float = Field(1, ge=0, le=20)


class Unsharp(Sharpen):
    function = "convpipe.components.ops.filters.smoothing:unsharp_mask"
    sigma: Sigma = 1


class Median(Bordered):
    function = "convpipe.components.ops.filters.smoothing:median"
    size: Annotated[int, AfterValidator(_odd)] = Field(3, ge=1, le=15)

    @property
    def is_portable(self) -> bool:  # type: ignore[override]
        return self.size <= 5


class Magnitude(Filter):
    """A straight step from black to white becomes white."""

    function = "convpipe.components.ops.filters.edges:gradient_magnitude"
    operator: Literal["prewitt", "sobel", "scharr", "gaussian"] = "sobel"
    sigma: Sigma = 1
    border: Border = "mirror"

    @model_validator(mode="after")
    def _sigma_is_used(self) -> "Magnitude":
        if self.sigma != 1 and self.operator != "gaussian":
            raise ValueError("sigma is that of the derivative of a Gaussian. Set operator to gaussian")
        return self

    def as_picture(self, values: Any) -> Any:
        step = EDGE_SMOOTHING.get(self.operator) or gaussian(self.sigma, order=1).clip(0)
        return values / float(np.sum(step))


class Sobel(Magnitude):
    pass


class Prewitt(Magnitude):
    operator: Literal["prewitt", "sobel", "scharr", "gaussian"] = "prewitt"


class Scharr(Magnitude):
    operator: Literal["prewitt", "sobel", "scharr", "gaussian"] = "scharr"


class Direction(Magnitude):
    function, is_portable = "convpipe.components.ops.filters.edges:gradient_direction", False

    def as_picture(self, values: Any) -> Any:
        return (values / math.pi + 1) * 127.5


class Canny(Filter):
    function, is_portable, mixes_channels = "convpipe.components.ops.filters.edges:canny", False, True
    sigma: Sigma = 1
    low: float | None = Field(None, ge=0)
    high: float | None = Field(None, ge=0)

    @model_validator(mode="after")
    def _in_order(self) -> "Canny":
        if self.low and self.high is not None and self.low > self.high:
            raise ValueError("low is above high. Swap them")
        return self

    def as_picture(self, values: Any) -> Any:
        return 255 * values


FILTERS: dict[str, type[Filter]] = {
    "correlate": Correlate,
    "convolve": Convolve,
    "shift": Shift,
    "box": Box,
    "gaussian": Gaussian,
    "sharpen": Sharpen,
    "unsharp": Unsharp,
    "median": Median,
    "prewitt": Prewitt,
    "sobel": Sobel,
    "scharr": Scharr,
    "gradient": Magnitude,
    "direction": Direction,
    "canny": Canny,
}
STEPS = Steps("filter", FILTERS)
Filters = list[Annotated[Filter, STEPS.validator, STEPS.serialiser]]


def filtered(pixels: np.ndarray, steps: list[Filter]) -> np.ndarray:
    """One picture of any size, in bytes. It comes back without channels if it is grey by then."""
    import tensorflow as tf

    is_grey = all(np.array_equal(pixels[..., 0], pixels[..., n]) for n in (1, 2))
    planes = [tf.cast(pixels[None, ..., n : n + 1], tf.float32) for n in range(1 if is_grey else 3)]
    for step in steps:
        if step.mixes_channels and len(planes) == 3:
            planes = [sum(plane * share for plane, share in zip(planes, LUMA, strict=True))]
        for n in range(len(planes)):  # one at a time, which takes a third of the memory
            planes[n] = step(planes[n])
    pixels = np.concatenate([tf.cast(plane + 0.5, tf.uint8)[0] for plane in planes], axis=-1)
    return pixels if len(planes) == 3 else pixels[..., 0]
