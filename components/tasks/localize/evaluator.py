"""The metrics of localisation."""

from collections.abc import Sequence

import numpy as np

from convpipe.components.data.examples import Example
from convpipe.components.metrics.comparison import MetricKey
from convpipe.components.metrics.values import ClassMetrics, Metrics
from convpipe.components.ops.boxes import iou
from convpipe.components.tasks.base.averaged import AveragedEvaluator, Values
from convpipe.components.tasks.base.evaluator import EvalSet, MetricSet
from convpipe.components.tasks.localize.prediction import PRESENT, Localization

NO_BOX = (0, 0, 1, 1)


class LocalizationEvaluator(AveragedEvaluator[Localization]):
    metrics = MetricSet(
        headline=("mean_iou",),
        monitor="mean_iou",
        higher_is_better=("mean_iou", "iou_over_half", "presence_accuracy", "class_accuracy"),
        by_class=("mean_iou",),
        ranks_classes="mean_iou",
        meanings={
            "mean_iou": "the overlap of the model's box with the true one; 1 is perfect",
            "iou_over_half": "the share of boxes that overlap the true one by over a half",
            "presence_accuracy": "how often it is right about whether there is an object",
            "class_accuracy": "how often it names the right class",
        },
    )

    def values(self, eval_set: EvalSet[Localization]) -> Values:
        """An object that the model calls absent has an IoU of 0."""
        names, truth = true_boxes(eval_set.examples)
        scores, boxes, labels = (
            np.array([getattr(one, key) for one in eval_set.predictions]) for key in ("score", "box", "label")
        )
        overlap = np.ma.array(iou(boxes, truth) * (scores >= PRESENT), mask=names == "")
        return {
            "mean_iou": overlap,
            "iou_over_half": overlap > 0.5,
            "presence_accuracy": np.ma.array((scores >= PRESENT) == (names != "")),
            "class_accuracy": np.ma.array(labels == names, mask=names == ""),
        }

    def by_class(self, eval_set: EvalSet[Localization]) -> ClassMetrics:
        return {"mean_iou": {name: float(own.mean()) for name, own in self._overlaps(eval_set).items()}}

    def compared(self, eval_set: EvalSet[Localization], classes: list[str]) -> dict[MetricKey, np.ma.MaskedArray]:
        each = {MetricKey("mean_iou", name): own for name, own in self._overlaps(eval_set).items()}
        return super().compared(eval_set, classes) | each

    def rank(self, metrics: Metrics) -> list[float]:
        return [metrics["mean_iou"] * metrics["presence_accuracy"] * metrics["class_accuracy"]]

    def _overlaps(self, eval_set: EvalSet[Localization]) -> dict[str, np.ma.MaskedArray]:
        names, overlap = true_boxes(eval_set.examples)[0], self.values(eval_set)["mean_iou"]
        return {name: np.ma.masked_where(names != name, overlap) for name in np.unique(names).tolist() if name}


def true_boxes(examples: Sequence[Example]) -> tuple[np.ndarray, np.ndarray]:
    """The classes, empty where there is no object, and the boxes."""
    boxes = [next(iter(example.labels.boxes), None) for example in examples]
    return np.array([box.name if box else "" for box in boxes]), np.array(
        [box.corners if box else NO_BOX for box in boxes]
    )
