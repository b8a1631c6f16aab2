"""The labels, metrics and answers of landmarks. The names of the points take the place of classes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from PIL import Image

from components.data.examples import Example, Finding
from components.errors import InputError
from components.figures.drawing import with_caption, with_points
from components.metrics.comparison import Figure
from components.tasks.averaged import AveragedTask, Values
from components.tasks.landmarks.layout import partners, places_of, size_of
from components.tasks.landmarks.screening import sound_points
from components.tasks.sizing import grid_size, usual_long_side
from components.tasks.task import (
    Answer,
    ClassMetrics,
    Metrics,
    Outcome,
    Plan,
    Suspect,
    backbone_for,
    image_sizes,
    weights_kind,
)
from components.transforms.base import Sample, View

if TYPE_CHECKING:
    from components.data.packs import Packs
    from components.figures.blocks import Block
    from components.models.settings import ModelSettings

PRESENT = 0.5
NEAR = 0.1  # of the object's size: the limit of a correct point, and the end of the error curve


class Landmarks(AveragedTask):
    name = labels = "landmarks"
    methods: ClassVar = {"heatmaps": "components.tasks.landmarks.heatmaps:Heatmaps"}
    figures = ("pck", "error_curve_area", "presence_accuracy")
    class_figures = ("pck",)
    lower_is_better = ("nme",)
    headline = ("nme", "pck")
    chosen_by = "nme"
    usual_model = "heatmaps"
    class_noun = "point"
    needs = "It takes at least three different images, each with the points of one object."
    default_augment: ClassVar = [
        "flip",
        {"scale": {"factor": 1.25}},
        {"stretch": {"factor": 1.15}},
        {"translate": {"fraction": 0.1}},
        {"rotate": {"degrees": 20}},
        {"colour_jitter": {"brightness": 0.3, "contrast": 0.3, "saturation": 0.3}},
    ]
    letterbox = True
    picture_width = 200

    def screen(self, examples: Sequence[Example]) -> tuple[list[Example], list[Finding]]:
        return sound_points(examples)

    def restrict(self, example: Example, classes: set[str]) -> Example | None:
        points = tuple(point for point in example.labels.points if point.name in classes)
        if example.labels.points and not any(point.place for point in points):
            return None
        return (
            example
            if points == example.labels.points
            else replace(example, labels=replace(example.labels, points=points))
        )

    def classes_of(self, examples: Sequence[Example]) -> list[str]:
        """In the order of the labels."""
        labelled = {name for example in examples for name in example.labels.class_names()}
        return [
            name for name in dict.fromkeys(p.name for one in examples for p in one.labels.points) if name in labelled
        ]

    def can_judge(self, examples: Sequence[Example]) -> bool:
        return any(example.labels.points for example in examples)

    def check_classes(self, classes: list[str]) -> None:
        if not classes:
            raise InputError("no image has a point. Label some.")

    def plan(self, settings: ModelSettings, examples: Sequence[Example], classes: list[str], device: str) -> Plan:
        backbone = backbone_for(settings, device)
        size = grid_size(settings, examples, usual_long_side(examples, device))
        details = {
            "mirrors": partners(tuple(classes)) is not None,
            "usual_image": np.median(image_sizes(examples), axis=0).astype(int).tolist(),
            "mean_shape": _mean_shape(examples, classes).round(4).tolist(),
        }
        return Plan(self.name, self.usual_model, backbone, weights_kind(settings, backbone), size, classes, details)

    def cautions(self, plan: Plan, examples: Sequence[Example]) -> list[Finding]:
        always = "Every training image has the object, so the model cannot learn to say that it is absent."
        unpaired = "No image is mirrored, as the points' pairs are unknown. Name them left_eye, right_eye and so on."
        holds = {always: all(example.labels.points for example in examples), unpaired: not plan.details["mirrors"]}
        return [Finding("class", "", message) for message, is_so in holds.items() if is_so]

    def sample(self, example: Example, image: Any, classes: list[str]) -> Sample:
        points, record = places_of(example, classes), example.record
        return Sample(image, record.width, record.height, points=points, partners=partners(tuple(classes)))

    def preview(self, view: View, classes: list[str]) -> Image.Image:
        return with_points(view.image, view.points)

    def values(self, outcome: Outcome) -> Values:
        errors, scores = _errors(outcome), np.array([answer["score"] for answer in outcome.answers])
        each = errors.mean(axis=1)
        return {
            "nme": each,
            "pck": (errors <= NEAR).mean(axis=1),
            "error_curve_area": np.ma.clip(1 - each / NEAR, 0, 1),
            "presence_accuracy": np.ma.array((scores >= PRESENT) != np.ma.getmaskarray(each)),
        }

    def by_class(self, outcome: Outcome) -> ClassMetrics:
        errors = dict(zip(outcome.classes, _errors(outcome).T, strict=True))
        return {"pck": {name: float((own <= NEAR).mean()) for name, own in errors.items() if own.count()}}

    def compared(self, outcome: Outcome, classes: list[str]) -> dict[Figure, np.ma.MaskedArray]:
        near = {Figure("pck", name): own <= NEAR for name, own in zip(outcome.classes, _errors(outcome).T, strict=True)}
        closeness = np.ma.clip(1 - self.values(outcome)["nme"], 0, 1)
        return {Figure("1 - nme"): closeness} | super().compared(outcome, classes) | near

    def baselines(self, training: Sequence[Example], outcome: Outcome) -> dict[str, Metrics]:
        shapes = _mean_shape(training, outcome.classes) * image_sizes(outcome.examples)[:, None, ::-1]
        answers = [{"points": points, "score": 1} for points in shapes]
        return {"always the mean shape": self.measure(replace(outcome, answers=answers))}

    def suspects(self, outcome: Outcome) -> list[Suspect]:
        each = _errors(outcome).mean(axis=1)
        far = np.flatnonzero(each.filled(0) > max(NEAR, 3 * np.ma.median(each))).tolist()
        return [
            Suspect(each[n], outcome.examples[n], f"the model's points are far off (nme {each[n]:.2f})") for n in far
        ]

    def explain(self, outcome: Outcome, packs: Packs) -> list[Block]:
        from components.tasks.landmarks.figures import explain

        return explain(outcome, _errors(outcome), packs)

    def disagreement(self, first: Answer, second: Answer) -> float:
        apart = np.abs(first["points"] - second["points"]).max() / max(np.abs(first["points"]).max(), 1)
        return float(np.maximum(apart, abs(first["score"] - second["score"])))

    def describe(self, answer: Answer, threshold: float | None) -> dict[str, Any]:
        is_there = answer["score"] >= (PRESENT if threshold is None else threshold)
        points = answer["points"].astype(float).round(2).tolist()
        return {"points": points if is_there else [], "score": float(answer["score"])}

    def caption(self, described: dict[str, Any]) -> str:
        return f"{len(described['points']) or 'no'} points, presence {described['score']:.3f}"

    def draw(self, image: Image.Image, described: dict[str, Any], classes: list[str]) -> Image.Image:
        return with_points(image, described["points"]) if described["points"] else with_caption(image, "not there")


def _errors(outcome: Outcome) -> np.ma.MaskedArray:
    """[images, points], as shares of the object's size; masked where a point is not labelled."""
    truth = np.stack([places_of(example, outcome.classes) for example in outcome.examples])
    apart = np.linalg.norm(np.stack([answer["points"] for answer in outcome.answers]) - truth, axis=-1)
    return np.ma.array(apart / np.array([[size_of(one)] for one in outcome.examples]), mask=np.isnan(truth[..., 0]))


def _mean_shape(examples: Sequence[Example], classes: list[str]) -> np.ndarray:
    """[points, 2], as shares of the image."""
    places = np.stack([places_of(example, classes) for example in examples])
    return np.asarray(np.nanmean(places / image_sizes(examples)[:, None, ::-1], axis=0))
