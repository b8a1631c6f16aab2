"""The labels, metrics and answers of detection."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from components import progress
from components.data.examples import Example, Finding
from components.metrics.box_errors import best_threshold
from components.metrics.calibration import threshold_for_recall
from components.metrics.comparison import Scorecard
from components.metrics.intervals import bootstrap
from components.ops.boxes import box_iou
from components.tasks.boxed import IGNORED, BoxedTask
from components.tasks.detect import planning
from components.tasks.detect.results import LEAST_SCORE, Results
from components.tasks.detect.scorecard import scorecard
from components.tasks.task import Answer, Calibration, ClassMetrics, Metrics, Outcome, Plan, Suspect
from components.transforms.base import Sample

if TYPE_CHECKING:
    from components.data.packs import Packs
    from components.figures.blocks import Block
    from components.models.settings import ModelSettings
    from components.tasks.settings import EvaluateSettings

USUAL_THRESHOLD = 0.3


class Detect(BoxedTask):
    name = "detect"
    methods: ClassVar = {
        "yolo": "components.tasks.detect.yolo:Yolo",
        "faster_rcnn": "components.tasks.detect.faster_rcnn:FasterRcnn",
        planning.SLIDING: "components.tasks.detect.sliding_window:SlidingWindow",
    }
    evaluate_keys = ("recall",)
    figures = (
        *("ap", "ap50", "ap75", "ap_small", "ap_medium", "ap_large"),
        *("ar1", "ar10", "ar100", "ar_small", "ar_medium", "ar_large"),
        *("voc_ap", "voc11_ap", "precision", "recall"),
    )
    class_figures = ("ap", "ap50", "precision", "recall")
    headline = ("ap", "ap50")
    chosen_by = "ap"
    usual_model = "yolo"
    # No flip, which would mix up classes such as left and right arrows, and little rotation, which loosens boxes.
    default_augment: ClassVar = [
        "mosaic",
        {"scale": {"factor": 1.4}},
        {"stretch": {"factor": 1.3}},
        {"translate": {"fraction": 0.1}},
        {"rotate": {"degrees": 3}},
        {"colour_jitter": {"brightness": 0.2, "contrast": 0.2, "saturation": 0.2}},
    ]
    joins = ("tiles", "blend")
    learnt_details = ("anchors",)

    def can_judge(self, examples: Sequence[Example]) -> bool:
        return any(not box.is_optional for example in examples for box in example.labels.boxes)

    def check_model(self, settings: ModelSettings) -> None:
        super().check_model(settings)
        if settings.name == planning.SLIDING and settings.network not in (None, planning.WINDOW_NETWORK):
            raise ValueError(f"{settings.name} has its own small network. Leave model.backbone out")

    def plan(self, settings: ModelSettings, examples: Sequence[Example], classes: list[str], device: str) -> Plan:
        return planning.plan_detector(settings, examples, classes, device)

    def cautions(self, plan: Plan, examples: Sequence[Example]) -> list[Finding]:
        return planning.too_small(plan, examples)

    def sample(self, example: Example, image: Any, classes: list[str]) -> Sample:
        boxes = example.labels.boxes
        tags = np.array([IGNORED if box.is_optional else classes.index(box.name) for box in boxes], int)
        corners = np.reshape([box.corners for box in boxes], (-1, 4))
        return Sample(image, example.record.width, example.record.height, corners, tags)

    def measure(self, outcome: Outcome) -> Metrics:
        return Results(outcome).metrics()

    def by_class(self, outcome: Outcome) -> ClassMetrics:
        return Results(outcome).by_class()

    def scorecard(self, outcome: Outcome, classes: list[str]) -> Scorecard:
        return scorecard(outcome, classes)

    def intervals(self, outcome: Outcome) -> dict[str, tuple[float, float]]:
        results = Results(outcome)
        # A draw costs as much as there are boxes, and with very many the interval is too narrow to need a fine one.
        draws = int(np.clip(2e7 // (len(results.detections) + 1), 40, 400))
        return bootstrap(results.resampled, len(outcome.examples), draws)

    def uncalibrated(self, classes: list[str]) -> Calibration:
        return {"threshold": USUAL_THRESHOLD}

    def calibrate(self, outcome: Outcome, training: Sequence[Example], settings: EvaluateSettings) -> Calibration:
        results = Results(outcome)
        threshold = best_threshold(results.truth, results.detections, USUAL_THRESHOLD)
        for name, share in settings.recall.items():
            scores = results.scores_of_objects(name)
            threshold = min(threshold, threshold_for_recall(scores, share) if len(scores) else threshold)
            if threshold < LEAST_SCORE:
                threshold = LEAST_SCORE
                progress.note(f"at any threshold, only {np.mean(scores > 0):.2f} of '{name}' is found on validation")
        progress.note(f"boxes are served from a score of {threshold:.3f}")
        return {"threshold": threshold}

    def suspects(self, outcome: Outcome) -> list[Suspect]:
        strays, suspects = Results(outcome).strays(), []
        for image, first, count in zip(*np.unique(strays.images, return_index=True, return_counts=True), strict=True):
            score, name = float(strays.scores[first]), outcome.classes[strays.classes[first]]
            reason = "no label for {} ({:.2f}) at [{:.0f}, {:.0f}, {:.0f}, {:.0f}]".format(
                name, score, *strays.corners[first]
            )
            suspects.append(
                Suspect(score, outcome.examples[image], reason + f" and {count - 1} more" * (count > 1).item())
            )
        return suspects

    def explain(self, outcome: Outcome, packs: Packs) -> list[Block]:
        from components.tasks.detect.figures import explain

        return explain(Results(outcome), packs)

    def disagreement(self, first: Answer, second: Answer) -> float:
        # Not the largest gap: rounding can decide which of two nearly equal boxes suppresses the other.
        gap = float(np.quantile([*_gaps(first, second), *_gaps(second, first)] or [0], 0.75))
        return max(gap, float(abs(first["confident"] - second["confident"]) > 1 + first["confident"] // 10))

    def describe(self, answer: Answer, threshold: float | None) -> dict[str, Any]:
        scores = answer["scores"]
        count = answer["confident"] if threshold is None else (scores[: answer["count"]] >= threshold).sum()
        rows = zip(answer["labels"][:count], scores[:count].tolist(), answer["boxes"][:count].tolist(), strict=True)
        found = [
            {"label": label.decode(), "score": score, "box": [round(x, 4) for x in box]} for label, score, box in rows
        ]
        return {"detections": found} | ({"truncated": True} if count == len(scores) else {})

    def caption(self, described: dict[str, Any]) -> str:
        counts = Counter(one["label"] for one in described["detections"])
        text = ", ".join(f"{count} {name}" for name, count in counts.most_common()) or "nothing"
        return text + " (the most that this model gives; there may be more)" * ("truncated" in described)


def _gaps(answer: Answer, other: Answer) -> list[float]:
    """For each of the best boxes, how far the other answer's nearest lies from it in overlap or in score."""
    best, theirs = slice(min(answer["count"], 20)), slice(other["count"])
    apart = np.maximum(
        1 - box_iou(answer["boxes"][best], other["boxes"][theirs]),
        np.abs(answer["scores"][best, None] - other["scores"][theirs]),
    )
    apart[answer["labels"][best, None] != other["labels"][theirs]] = 1
    # A box at the least score may be missing from the other answer.
    return list(np.minimum(apart.min(axis=1, initial=1), answer["scores"][best] - LEAST_SCORE))
