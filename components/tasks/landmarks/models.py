"""The landmark model, and its default input size."""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from convpipe.components.data.examples import Example, Finding, image_sizes
from convpipe.components.models.settings import ModelSettings
from convpipe.components.settings.experiments import Space
from convpipe.components.tasks.base.models import Method, ModelFactory
from convpipe.components.tasks.base.sizing import grid_size, scaled_sizes, usual_long_side
from convpipe.components.tasks.base.spec import Details, ModelSpec
from convpipe.components.tasks.landmarks.layout import mean_shape, partners_of


class LandmarkDetails(Details):
    mirrors: bool  # it is known which point each becomes in a mirror
    usual_image: list[int]  # the median height and width
    mean_shape: list[list[float]]  # [points, 2], as shares of the image


class LandmarkModels(ModelFactory):
    methods: ClassVar = {
        "heatmaps": Method(
            "convpipe.components.tasks.landmarks.network:Heatmaps",
            "convpipe.components.tasks.landmarks.objective:HeatmapObjective",
        )
    }

    def search_space(self, spec: ModelSpec, is_frozen: bool) -> Space:
        return {"model.input_size": scaled_sizes(spec.input_size)}

    def spec(self, settings: ModelSettings, examples: Sequence[Example], classes: list[str], device: str) -> ModelSpec:
        size = grid_size(settings, examples, usual_long_side(examples, device))
        details = LandmarkDetails(
            mirrors=any(partners_of(one, classes) is not None for one in examples),
            usual_image=np.median(image_sizes(examples), axis=0).astype(int).tolist(),
            mean_shape=mean_shape(examples, classes).round(4).tolist(),
        )
        return self.default_spec(settings, device, size, classes, details)

    def findings(self, spec: ModelSpec, examples: Sequence[Example]) -> list[Finding]:
        messages = []
        if all(example.labels.points for example in examples):
            messages.append("Every training image has the object, so the model cannot learn to say that it is absent.")
        if not spec.details.as_type(LandmarkDetails).mirrors:
            messages.append(
                "No image is mirrored, as the points' pairs are unknown. Name them left_eye, right_eye and so on."
            )
        return [Finding("class", "", message) for message in messages]
