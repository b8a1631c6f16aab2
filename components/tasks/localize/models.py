"""The model of localisation, and its default input size."""

from collections.abc import Sequence
from typing import ClassVar

from convpipe.components.data.examples import Example, Finding
from convpipe.components.models.settings import ModelSettings
from convpipe.components.settings.experiments import Space
from convpipe.components.tasks.base.models import Method, ModelFactory
from convpipe.components.tasks.base.sizing import grid_size, scaled_sizes, usual_long_side
from convpipe.components.tasks.base.spec import ModelSpec


class Locators(ModelFactory):
    methods: ClassVar = {
        "locator": Method(
            "convpipe.components.tasks.localize.network:Locator",
            "convpipe.components.tasks.localize.objective:LocatorObjective",
        )
    }

    def search_space(self, spec: ModelSpec, is_frozen: bool) -> Space:
        return {"model.input_size": scaled_sizes(spec.input_size)}

    def spec(self, settings: ModelSettings, examples: Sequence[Example], classes: list[str], device: str) -> ModelSpec:
        return self.default_spec(
            settings, device, grid_size(settings, examples, usual_long_side(examples, device)), classes
        )

    def findings(self, spec: ModelSpec, examples: Sequence[Example]) -> list[Finding]:
        message = "Every training image has an object, so the model cannot learn to say that none is there."
        return [Finding("class", "", message)] if all(example.labels.boxes for example in examples) else []
