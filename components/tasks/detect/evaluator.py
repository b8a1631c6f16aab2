"""A detector's metrics, and its serving threshold."""

from collections.abc import Sequence

import numpy as np

from convpipe.components.data.examples import Example
from convpipe.components.metrics.box_errors import best_threshold
from convpipe.components.metrics.calibration import threshold_for_recall
from convpipe.components.metrics.comparison import Scorecard
from convpipe.components.metrics.intervals import bootstrap
from convpipe.components.metrics.values import ClassMetrics, Metrics
from convpipe.components.tasks.base.evaluator import EvalSet, Evaluator, MetricSet
from convpipe.components.tasks.base.prediction import Calibration
from convpipe.components.tasks.base.settings import RecallSettings
from convpipe.components.tasks.detect.prediction import LEAST_SCORE, Detections
from convpipe.components.tasks.detect.results import Results
from convpipe.components.tasks.detect.scorecard import scorecard
from convpipe.components.terminal import progress

USUAL_THRESHOLD = 0.3
SIZES = {"small": "under 32 x 32 px", "medium": "from 32 x 32 to 96 x 96 px", "large": "over 96 x 96 px"}


class DetectionEvaluator(Evaluator[Detections]):
    metrics = MetricSet(
        headline=("ap", "ap50"),
        monitor="ap",
        higher_is_better=(
            *("ap", "ap50", "ap75", "ap_small", "ap_medium", "ap_large"),
            *("ar1", "ar10", "ar100", "ar_small", "ar_medium", "ar_large"),
            *("voc_ap", "voc11_ap", "precision", "recall"),
        ),
        by_class=("ap", "ap50", "precision", "recall"),
        ranks_classes="ap50",
        meanings={
            "ap": "average precision, from loose to tight overlaps (IoU 0.5 to 0.95); 1 is perfect",
            "ap50": "average precision, where a box is right if its overlap (IoU) is 0.5",
            "ap75": "the same for tight boxes, with an IoU of 0.75",
            **{f"ap_{size}": f"ap of the objects {area}" for size, area in SIZES.items()},
            **{f"ar{n}": f"the share of objects found by the best {n} of each class's boxes" for n in (1, 10, 100)},
            **{f"ar_{size}": f"ar100 of the objects {area}" for size, area in SIZES.items()},
            "voc_ap": "ap50 as Pascal VOC computes it since 2010",
            "voc11_ap": "ap50 as Pascal VOC computed it in 2007",
            "precision": "the share of the served boxes that are right",
            "recall": "the share of the objects that a served box finds",
        },
    )

    def measure(self, eval_set: EvalSet[Detections]) -> Metrics:
        return Results(eval_set).metrics()

    def by_class(self, eval_set: EvalSet[Detections]) -> ClassMetrics:
        return Results(eval_set).by_class()

    def intervals(self, eval_set: EvalSet[Detections]) -> dict[str, tuple[float, float]]:
        results = Results(eval_set)
        # A draw costs as much as there are boxes, and with very many the interval is too narrow to need a fine one.
        draws = int(np.clip(2e7 // (len(results.detections) + 1), 40, 400))
        return bootstrap(results.resampled, len(eval_set.examples), draws)

    def scorecard(self, eval_set: EvalSet[Detections], classes: list[str]) -> Scorecard:
        return scorecard(eval_set, classes)

    def default_calibration(self, classes: list[str]) -> Calibration:
        return {"threshold": USUAL_THRESHOLD}

    def calibrate(
        self, eval_set: EvalSet[Detections], training: Sequence[Example], settings: RecallSettings
    ) -> Calibration:
        settings.check_recall(eval_set.examples, eval_set.classes)
        results = Results(eval_set)
        threshold = best_threshold(results.truth, results.detections, USUAL_THRESHOLD)
        for name, share in settings.recall.items():
            scores = results.scores_of_objects(name)
            threshold = min(threshold, threshold_for_recall(scores, share) if len(scores) else threshold)
            if threshold < LEAST_SCORE:
                threshold = LEAST_SCORE
                progress.note(f"at any threshold, only {np.mean(scores > 0):.2f} of '{name}' is found on validation")
        progress.note(f"boxes are served from a score of {threshold:.3f}")
        return {"threshold": threshold}
