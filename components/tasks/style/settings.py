"""The settings of style transfer."""

from typing import Annotated, ClassVar

from pydantic import AfterValidator, Field

from convpipe.components.errors import require_known
from convpipe.components.models.settings import ModelSettings
from convpipe.components.settings import Settings

# VGG-16's convolutions, with their places in the model.
LAYERS = {
    f"conv{block}_{number}": f"features.{first + 2 * (number - 1)}"
    for block, (first, count) in enumerate(((0, 2), (5, 2), (10, 3), (17, 3), (24, 3)), start=1)
    for number in range(1, count + 1)
}
Layer = Annotated[str, AfterValidator(lambda name: require_known("layer", name.lower(), LAYERS))]
STYLE_LAYERS = {"conv1_1": 1.0, "conv2_1": 1.0, "conv3_1": 1.0, "conv4_1": 1.0}
STEPS = 22  # of `stylize`


class StyleOptions(Settings):
    strength: float = Field(1, gt=0, le=1000)  # a factor on beta
    content_layer: Layer = "conv4_1"
    style_layers: dict[Layer, Annotated[float, Field(gt=0)]] = Field(STYLE_LAYERS, min_length=1)
    smoothness: float = Field(1, ge=0, le=1000)  # a factor on the total variation
    style_scale: float = Field(1, ge=0.1, le=2)  # of the strokes


class StyleModelSettings(ModelSettings):
    files: ClassVar[dict[str, str]] = {"style": "painting.jpg"}  # the keys that name a file, each with an example

    style: str | None = Field(None, min_length=1)
    """The painting, for [`task: style`](style.md#a-trained-network)."""
