"""A style network's metrics: the terms of the perceptual loss."""

import numpy as np

from convpipe.components.metrics.comparison import MetricKey
from convpipe.components.tasks.base.averaged import AveragedEvaluator, Values
from convpipe.components.tasks.base.evaluator import EvalSet, MetricSet, Scorer
from convpipe.components.tasks.base.spec import ModelSpec
from convpipe.components.tasks.style.prediction import StylizedImage


class StyleEvaluator(AveragedEvaluator[StylizedImage]):
    metrics = MetricSet(
        headline=("content_cost", "style_cost"),
        monitor="total_cost",
        lower_is_better=("total_cost", "content_cost", "style_cost"),
        meanings={
            "total_cost": "both costs and a term for noise; lower is better",
            "content_cost": "how far the result is from the photo; lower is closer",
            "style_cost": "how far its texture is from the painting's; lower is closer",
        },
    )

    def values(self, eval_set: EvalSet[StylizedImage]) -> Values:
        content, style, variation = (
            np.ma.array([getattr(one, name) for one in eval_set.predictions])
            for name in ("content", "style", "variation")
        )
        return {"total_cost": content + style + variation, "content_cost": content, "style_cost": style}

    def compared(self, eval_set: EvalSet[StylizedImage], classes: list[str]) -> dict[MetricKey, np.ma.MaskedArray]:
        return {MetricKey("1 / (1 + total_cost)"): 1 / (1 + self.values(eval_set)["total_cost"])}

    def are_comparable(self, first: ModelSpec, second: ModelSpec) -> bool:
        return (first.details, first.options) == (second.details, second.options)  # the costs follow from them

    def scorer(self, spec: ModelSpec) -> Scorer:
        from convpipe.components.tasks.style.patch_loss import PatchLoss

        return PatchLoss(spec).score
