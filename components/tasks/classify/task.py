"""The labels, metrics and answers of classification."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from PIL import Image

from components.data.classes import images_by_class
from components.data.examples import Example, Finding
from components.errors import InputError
from components.figures.drawing import with_caption
from components.metrics import classification
from components.metrics.comparison import Scorecard
from components.metrics.intervals import bootstrap
from components.models import require_architecture
from components.tasks.classify import decisions
from components.tasks.classify.planning import plan_classifier
from components.tasks.classify.scorecard import scorecard
from components.tasks.classify.scores import Scores
from components.tasks.task import Answer, Calibration, ClassMetrics, Metrics, Outcome, Plan, Suspect, Task
from components.transforms.base import Sample

if TYPE_CHECKING:
    from components.data.packs import Packs
    from components.figures.blocks import Block
    from components.models.settings import ModelSettings
    from components.tasks.method import Method
    from components.tasks.settings import EvaluateSettings


class Classify(Task):
    name = labels = "classify"
    kinds = ("image", "signal", "volume")
    evaluate_keys = ("recall",)
    figures = ("accuracy", "balanced_accuracy", "top5_accuracy")
    class_figures = ("precision", "recall")
    headline = ("accuracy", "balanced_accuracy")
    chosen_by = "balanced_accuracy"
    joins = ("blend",)
    usual_model = "resnet18"
    # No flip and no turn of the hue: either would ruin digits, text or classes that differ in colour.
    default_augment: ClassVar = ["scale", "translate", "rotate", "colour_jitter"]

    def screen(self, examples: Sequence[Example]) -> tuple[list[Example], list[Finding]]:
        message = "It has no class, so it is left out. Give it one."
        findings = [Finding("orphan", example.name, message) for example in examples if not example.labels.name]
        return [example for example in examples if example.labels.name], findings

    def restrict(self, example: Example, classes: set[str]) -> Example | None:
        return example if example.labels.name in classes else None

    def check_classes(self, classes: list[str]) -> None:
        if len(classes) < 2:
            raise InputError(
                f"there is only one class, '{classes[0]}', and a classifier needs at least two. "
                "Add a folder of images for another class."
            )

    def check_model(self, settings: ModelSettings) -> None:
        if settings.name and settings.backbone:
            raise ValueError("a classifier is its own backbone, so give model.name alone")
        if name := settings.name or settings.backbone:
            require_architecture("model", name)

    def plan(self, settings: ModelSettings, examples: Sequence[Example], classes: list[str], device: str) -> Plan:
        return plan_classifier(settings, examples, classes, device)

    def method(self, plan: Plan) -> Method:
        from components.tasks.classify.softmax import Softmax

        return Softmax(plan, self.letterbox)

    def sample(self, example: Example, image: Any, classes: list[str]) -> Sample:
        own = {classes.index(str(example.labels.name)): 1.0}
        return Sample(image, example.record.width, example.record.height, classes=own)

    def measure(self, outcome: Outcome) -> Metrics:
        return Scores.of(outcome).metrics()

    def in_brief(self, metrics: Metrics) -> Metrics:
        return super().in_brief(metrics) | {name: value for name, value in metrics.items() if name.startswith("asked_")}

    def by_class(self, outcome: Outcome) -> ClassMetrics:
        scores = Scores.of(outcome)
        confusion = classification.confusion_matrix(scores.truth, scores.predicted, len(outcome.classes))
        return {
            metric: {
                outcome.classes[number]: float(np.nan_to_num(values[number])) for number in np.unique(scores.truth)
            }
            for metric, values in zip(self.class_figures, classification.precision_recall(confusion), strict=True)
        }

    def scorecard(self, outcome: Outcome, classes: list[str]) -> Scorecard:
        return scorecard(outcome, classes)

    def rank(self, metrics: Metrics) -> list[float]:
        return [metrics[self.chosen_by], -metrics["log_loss"]]

    def intervals(self, outcome: Outcome) -> dict[str, tuple[float, float]]:
        return bootstrap(Scores.of(outcome).metrics, len(outcome.examples))

    def uncalibrated(self, classes: list[str]) -> Calibration:
        return decisions.uncalibrated(len(classes))

    def calibrate(self, outcome: Outcome, training: Sequence[Example], settings: EvaluateSettings) -> Calibration:
        return decisions.calibrate(outcome, training, settings.recall)

    def baselines(self, training: Sequence[Example], outcome: Outcome) -> dict[str, Metrics]:
        commonest = images_by_class(training).most_common(1)[0][0]
        truth = [str(example.labels.name) for example in outcome.examples]
        metrics = {name: getattr(classification, name)(truth, commonest) for name in self.headline}
        return {f"always answering '{commonest}'": metrics}

    def suspects(self, outcome: Outcome) -> list[Suspect]:
        scores = Scores.of(outcome)
        likeliest, most = scores.probabilities.argmax(axis=1), scores.probabilities.max(axis=1)
        return [
            Suspect(
                doubt, example, f"labelled {example.labels.name}, but looks like {outcome.classes[other]} ({score:.2f})"
            )
            for example, own, other, score, loss in zip(
                outcome.examples, scores.truth, likeliest, most, scores.losses, strict=True
            )
            if other != own and (doubt := float(loss + np.log(score)))
        ]

    def explain(self, outcome: Outcome, packs: Packs) -> list[Block]:
        from components.tasks.classify.figures import explain

        return explain(outcome, packs)

    def disagreement(self, first: Answer, second: Answer) -> float:
        is_tie = np.isclose(first["probabilities"], first["score"], atol=1e-3).sum() > 1
        other_label = first["label"] != second["label"] and not is_tie
        return float(np.max(np.abs(first["probabilities"] - second["probabilities"]), initial=other_label))

    def describe(self, answer: Answer, threshold: float | None) -> dict[str, Any]:
        score = float(answer["score"])
        return {"label": answer["label"].decode() if score >= (threshold or 0) else None, "score": score}

    def caption(self, described: dict[str, Any]) -> str:
        return f"{described['label'] or '(unsure)'} {described['score']:.3f}"

    def draw(self, image: Image.Image, described: dict[str, Any], classes: list[str]) -> Image.Image:
        return with_caption(image, self.caption(described))
