"""The metrics of landmarks."""

import numpy as np

from convpipe.components.metrics.comparison import MetricKey
from convpipe.components.metrics.values import ClassMetrics
from convpipe.components.tasks.base.averaged import AveragedEvaluator, Values
from convpipe.components.tasks.base.evaluator import EvalSet, MetricSet
from convpipe.components.tasks.landmarks.layout import places_of, size_of
from convpipe.components.tasks.landmarks.prediction import PRESENT, Keypoints

NEAR = 0.1  # of the object's size: the limit of a correct point, and the end of the error curve


class LandmarkEvaluator(AveragedEvaluator[Keypoints]):
    metrics = MetricSet(
        headline=("nme", "pck"),
        monitor="nme",
        higher_is_better=("pck", "error_curve_area", "presence_accuracy"),
        lower_is_better=("nme",),
        by_class=("pck",),
        ranks_classes="pck",
        meanings={
            "nme": "a point's mean error, as a share of the object's size; lower is better",
            "pck": f"the share of points within {NEAR:.0%} of the object's size",
            "error_curve_area": f"the area under the error curve, up to an error of {NEAR}",
            "presence_accuracy": "how often it is right about whether there is an object",
        },
    )

    def values(self, eval_set: EvalSet[Keypoints]) -> Values:
        errors, scores = point_errors(eval_set), np.array([prediction.score for prediction in eval_set.predictions])
        each = errors.mean(axis=1)
        return {
            "nme": each,
            "pck": (errors <= NEAR).mean(axis=1),
            "error_curve_area": np.ma.clip(1 - each / NEAR, 0, 1),
            "presence_accuracy": np.ma.array((scores >= PRESENT) != np.ma.getmaskarray(each)),
        }

    def by_class(self, eval_set: EvalSet[Keypoints]) -> ClassMetrics:
        errors = dict(zip(eval_set.classes, point_errors(eval_set).T, strict=True))
        return {"pck": {name: float((own <= NEAR).mean()) for name, own in errors.items() if own.count()}}

    def compared(self, eval_set: EvalSet[Keypoints], classes: list[str]) -> dict[MetricKey, np.ma.MaskedArray]:
        near = {
            MetricKey("pck", name): own <= NEAR
            for name, own in zip(eval_set.classes, point_errors(eval_set).T, strict=True)
        }
        closeness = np.ma.clip(1 - self.values(eval_set)["nme"], 0, 1)
        return {MetricKey("1 - nme"): closeness} | super().compared(eval_set, classes) | near


def point_errors(eval_set: EvalSet[Keypoints]) -> np.ma.MaskedArray:
    """[images, points], as shares of the object's size; masked where a point is not labelled."""
    truth = np.stack([places_of(example, eval_set.classes) for example in eval_set.examples])
    apart = np.linalg.norm(np.stack([prediction.points for prediction in eval_set.predictions]) - truth, axis=-1)
    return np.ma.array(apart / np.array([[size_of(one)] for one in eval_set.examples]), mask=np.isnan(truth[..., 0]))
