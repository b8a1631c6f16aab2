"""The style network. Its one class is the style, so that the gate lets no other style replace it unasked."""

import base64
import json
from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar

from PIL import Image

from convpipe.components.data.examples import Example, content_id
from convpipe.components.errors import InputError
from convpipe.components.models.settings import ModelSettings
from convpipe.components.ops import images
from convpipe.components.tasks.base.models import Method, ModelFactory
from convpipe.components.tasks.base.spec import Details, ModelSpec
from convpipe.components.tasks.style.settings import StyleModelSettings, StyleOptions

NETWORK, STYLE_SIDE = "restyler", 768


class StyleDetails(Details):
    style: str  # the painting, as a JPEG in base64

    def painting(self) -> Image.Image:
        return images.decode(base64.b64decode(self.style))


class StyleModels(ModelFactory):
    methods: ClassVar = {
        NETWORK: Method(
            "convpipe.components.tasks.style.network:FeedForward",
            "convpipe.components.tasks.style.objective:PerceptualObjective",
        )
    }
    options = StyleOptions
    is_portable = False

    discloses = "a copy of the style picture"

    def check(self, settings: ModelSettings) -> None:
        if settings.name not in (None, NETWORK) or settings.network not in (None, NETWORK):
            raise ValueError(f"a style is learnt by the network '{NETWORK}'. Leave model.name and model.backbone out")
        if settings.weights == "imagenet":
            raise ValueError("model.weights: a style network has no ImageNet weights. Leave it out")

    def spec(self, settings: ModelSettings, examples: Sequence[Example], classes: list[str], device: str) -> ModelSpec:
        assert isinstance(settings, StyleModelSettings)
        if not settings.style:
            raise InputError("The task 'style' needs model.style, the path of the painting.")
        size = settings.sides(2) or (256 if device == "gpu" else 96,) * 2
        if min(size) < 32:
            raise InputError("model.input_size: a style is learnt on at least 32 px a side.")
        style = images.open_image(Path(settings.style), STYLE_SIDE)
        options = StyleOptions.model_validate(settings.options).model_dump()
        name = f"style {content_id(style.tobytes() + json.dumps(options).encode())[:8]}"
        details = StyleDetails(style=base64.b64encode(images.encode(style, "JPEG")).decode())
        return ModelSpec(self.task, NETWORK, NETWORK, "none", size, [name], details)
