"""A detector's predictions and the truth as box sets, from which every figure is drawn."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from convpipe.components.metrics import coco
from convpipe.components.metrics.box_errors import BoxErrors, box_errors
from convpipe.components.metrics.boxsets import BoxSet
from convpipe.components.metrics.classification import precision_recall
from convpipe.components.metrics.values import ClassMetrics, Metrics
from convpipe.components.metrics.voc import voc_ap
from convpipe.components.tasks.base.evaluator import EvalSet
from convpipe.components.tasks.detect.prediction import Detections


@dataclass(frozen=True)
class Results:
    eval_set: EvalSet[Detections]

    @cached_property
    def truth(self) -> BoxSet:
        numbers = {name: number for number, name in enumerate(self.eval_set.classes)}
        images = [image for image, example in enumerate(self.eval_set.examples) for _ in example.labels.boxes]
        boxes = [box for example in self.eval_set.examples for box in example.labels.boxes]
        return BoxSet.of(
            images,
            [numbers[box.name] for box in boxes],
            [box.corners for box in boxes],
            areas=[box.area or np.nan for box in boxes],
            crowd=[box.crowd for box in boxes],
            difficult=[box.difficult for box in boxes],
        )

    @cached_property
    def detections(self) -> BoxSet:
        numbers = {name: number for number, name in enumerate(self.eval_set.classes)}
        predictions = self.eval_set.predictions
        return BoxSet.of(
            np.repeat(np.arange(len(predictions)), [one.count for one in predictions]),
            [numbers[label] for one in predictions for label in one.labels[: one.count]],
            np.concatenate([one.boxes[: one.count] for one in predictions]),
            np.concatenate([one.scores[: one.count] for one in predictions]),
        )

    @cached_property
    def confident(self) -> BoxSet:
        return self.detections[self.detections.scores >= self.eval_set.calibration["threshold"]]

    @cached_property
    def most(self) -> int:
        """COCO scores 100 boxes of a class in an image. Where an image has more objects, all boxes are scored."""
        densest = np.unique(self.truth.groups, return_counts=True)[1].max(initial=0)
        return coco.MOST if densest <= coco.MOST else len(self.detections) + 1

    @cached_property
    def matches(self) -> coco.Matches:
        return coco.match(self.truth, self.detections, self.most)["all"]

    @cached_property
    def errors(self) -> BoxErrors:
        return box_errors(self.truth, self.confident, len(self.eval_set.classes), len(self.eval_set.examples))

    def scores_of_objects(self, name: str) -> np.ndarray:
        """For each object of a class, the score of the box that found it, or 0."""
        matches, found = self.matches, self.matches.right[0]
        scores = np.zeros(len(matches.truth))
        scores[matches.taken[found]] = matches.detections.scores[found]
        return scores[matches.truth.classes == self.eval_set.classes.index(name)]

    def metrics(self) -> Metrics:
        figures = coco.coco_metrics(self.truth, self.detections, self.most)
        figures = {name: value for name, value in figures.items() if value != coco.UNDEFINED}
        for name, eleven_point in (("voc_ap", False), ("voc11_ap", True)):
            figures[name] = float(np.mean(list(voc_ap(self.truth, self.detections, 0.5, eleven_point).values())))
        errors = self.errors
        return figures | {
            "precision": errors.right / max(errors.right + errors.wrong, 1),
            "recall": errors.right / errors.objects,
        }

    def by_class(self) -> ClassMetrics:
        numbers, curves = self.matches.classes, self.matches.precision()
        precision, recall = np.nan_to_num(precision_recall(self.errors.confusion))[:, numbers]
        columns = {"ap": curves.mean(axis=(1, 2)), "ap50": curves[:, 0].mean(axis=1)}
        names = [self.eval_set.classes[number] for number in numbers]
        return {
            metric: dict(zip(names, values.tolist(), strict=True))
            for metric, values in (columns | {"precision": precision, "recall": recall}).items()
        }

    def resampled(self, images: np.ndarray) -> Metrics:
        """AP for a choice of images, with repeats."""
        curves = self.matches.precision(np.bincount(images, minlength=len(self.eval_set.examples)))
        curves = curves[~np.isnan(curves[:, 0, 0])]
        return {"ap": curves.mean(), "ap50": curves[:, 0].mean(), "ap75": curves[:, 5].mean()} if len(curves) else {}
