"""The metrics and answers of a style network. Its one class is the style, so that no other replaces it unasked."""

from __future__ import annotations

import base64
import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from PIL import Image

from components.data.examples import UNLABELLED, Example, Finding, Labels, content_id
from components.errors import InputError
from components.metrics.comparison import Figure
from components.ops import images
from components.tasks.averaged import AveragedTask, Values
from components.tasks.style.settings import StyleOptions
from components.tasks.task import Answer, Outcome, Plan

if TYPE_CHECKING:
    from components.models.settings import ModelSettings

NETWORK, STYLE_SIDE = "restyler", 768


class Style(AveragedTask):
    name, labels = "style", UNLABELLED
    methods: ClassVar = {NETWORK: "components.tasks.style.feed_forward:FeedForward"}
    options = StyleOptions
    figures = ()
    lower_is_better = ("total_cost", "content_cost", "style_cost")
    headline = ("content_cost", "style_cost")
    chosen_by = "total_cost"
    usual_model = NETWORK
    needs = "It takes at least three different photos."
    default_augment: ClassVar = ["flip", {"crop": {"area": 0.4}}, {"colour_jitter": {"brightness": 0.3, "hue": 180}}]
    has_labels_to_doubt = is_portable = False
    answers_with_pictures = True
    model_files: ClassVar = {"style": "painting.jpg"}
    discloses = "a copy of the style picture"

    def screen(self, examples: Sequence[Example]) -> tuple[list[Example], list[Finding]]:
        return [replace(example, labels=Labels()) for example in examples], []

    def check_model(self, settings: ModelSettings) -> None:
        if settings.name not in (None, NETWORK) or settings.network not in (None, NETWORK):
            raise ValueError(f"a style is learnt by the network '{NETWORK}'. Leave model.name and model.backbone out")
        if settings.weights == "imagenet":
            raise ValueError("model.weights: a style network has no ImageNet weights. Leave it out")

    def plan(self, settings: ModelSettings, examples: Sequence[Example], classes: list[str], device: str) -> Plan:
        if not settings.style:
            raise InputError("The task 'style' needs model.style, the path of the painting.")
        size = settings.sides(2) or (256 if device == "gpu" else 96,) * 2
        if min(size) < 32:
            raise InputError("model.input_size: a style is learnt on at least 32 px a side.")
        style = images.open_image(Path(settings.style), STYLE_SIDE)
        options = StyleOptions.model_validate(settings.options).model_dump()
        name = f"style {content_id(style.tobytes() + json.dumps(options).encode())[:8]}"
        details = {"style": base64.b64encode(images.encode(style, "JPEG")).decode()}
        return Plan(self.name, NETWORK, NETWORK, "none", size, [name], details)

    def values(self, outcome: Outcome) -> Values:
        content, style, variation = (
            np.ma.array([answer[name] for answer in outcome.answers]) for name in ("content", "style", "variation")
        )
        return {"total_cost": content + style + variation, "content_cost": content, "style_cost": style}

    def compared(self, outcome: Outcome, classes: list[str]) -> dict[Figure, np.ma.MaskedArray]:
        return {Figure("1 / (1 + total_cost)"): 1 / (1 + self.values(outcome)["total_cost"])}

    def disagreement(self, first: Answer, second: Answer) -> float:
        a, b = (np.asarray(images.decode(answer["image_bytes"]), np.int16) for answer in (first, second))
        return float(np.abs(a - b).max() / 2550)  # one grey level is rounding

    def describe(self, answer: Answer, threshold: float | None) -> dict[str, Any]:
        return {"png": base64.b64encode(answer["image_bytes"]).decode()}

    def caption(self, described: dict[str, Any]) -> str:
        return "stylised"

    def draw(self, image: Image.Image, described: dict[str, Any], classes: list[str]) -> Image.Image:
        return images.decode(base64.b64decode(described["png"]))
