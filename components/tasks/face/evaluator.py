"""The metrics of verification, and its threshold."""

from collections.abc import Callable, Sequence

import numpy as np

from convpipe.components.data.examples import Example
from convpipe.components.errors import ConvpipeError
from convpipe.components.metrics.comparison import MetricKey, Scorecard
from convpipe.components.metrics.intervals import bootstrap
from convpipe.components.metrics.values import Metrics
from convpipe.components.metrics.verification import Pairs, rank_one
from convpipe.components.tasks.base.evaluator import EvalSet, Evaluator, MetricSet
from convpipe.components.tasks.base.prediction import Calibration
from convpipe.components.tasks.face import thresholds
from convpipe.components.tasks.face.labels import identity_list
from convpipe.components.tasks.face.prediction import Embedding
from convpipe.components.tasks.face.settings import FaceEvaluateSettings
from convpipe.components.terminal import progress

COLLAPSED = 0.01  # the mean squared distance of two identities; in a sound model it is about 2


class VerificationEvaluator(Evaluator[Embedding]):
    metrics = MetricSet(
        headline=("auc", "eer"),
        monitor="auc",
        higher_is_better=("auc", "tar_at_1_in_100", "tar_at_1_in_1000", "rank1", "true_accepts"),
        lower_is_better=("eer", "false_accepts"),
        meanings={
            "auc": "how often a pair of one identity is more alike than a pair of two",
            "eer": "the error rate where false accepts equal false rejects; lower is better",
            "tar_at_1_in_100": "the share of true pairs accepted, if 1 false pair in 100 is",
            "tar_at_1_in_1000": "the same, if 1 false pair in 1,000 is",
            "rank1": "how often one enrolled photo of each identity names the right one",
            "true_accepts": "the share of true pairs that the export's threshold accepts",
            "false_accepts": "the share of false pairs that it accepts; lower is better",
            "spread": "the mean squared distance of two identities; near 0, the model has collapsed",
        },
    )

    def measure(self, eval_set: EvalSet[Embedding]) -> Metrics:
        pairs = pairs_of(eval_set)
        accepted = pairs.similarity >= eval_set.calibration["threshold"]
        return pairs.figures() | {
            "rank1": rank_one(
                [prediction.embedding for prediction in eval_set.predictions], identity_list(eval_set.examples)
            ),
            "true_accepts": float(accepted[pairs.same].mean()),
            "false_accepts": float(accepted[~pairs.same].mean()),
            "spread": float(2 - 2 * pairs.similarity[~pairs.same].mean()),
        }

    def intervals(self, eval_set: EvalSet[Embedding]) -> dict[str, tuple[float, float]]:
        figures, count = _by_weight_of_identities(eval_set), len(set(identity_list(eval_set.examples)))
        return bootstrap(lambda chosen: figures(np.bincount(chosen, minlength=count)), count, 200)

    def scorecard(self, eval_set: EvalSet[Embedding], classes: list[str]) -> Scorecard:
        _, first = np.unique(identity_list(eval_set.examples), return_index=True)
        figures, names = _by_weight_of_identities(eval_set), ("auc", "tar_at_1_in_100")

        def measure(times: np.ndarray) -> np.ndarray:  # an identity counts as often as its first photo is drawn
            found = figures(times[first])
            return np.array([found.get(name, np.nan) for name in names])

        return Scorecard(len(eval_set.examples), dict.fromkeys(map(MetricKey, names), len(eval_set.examples)), measure)

    def check_training(self, metrics: Metrics) -> None:
        if metrics["spread"] < COLLAPSED:
            raise ConvpipeError(
                f"The embeddings have collapsed: two identities lie {metrics['spread']:.1g} apart, where about 2 is "
                "sound. Lower train.learning_rate, use semi_hard mining or arcface, or start from pretrained weights."
            )

    def default_calibration(self, classes: list[str]) -> Calibration:
        return thresholds.calibrate(np.array([0.5]), 2, 0.01)

    def calibrate(
        self, eval_set: EvalSet[Embedding], training: Sequence[Example], settings: FaceEvaluateSettings
    ) -> Calibration:
        pairs, count = pairs_of(eval_set), len(set(identity_list(eval_set.examples)))
        impostors = pairs.similarity[~pairs.same & (pairs.similarity != 0)]  # a photo without a face gives 0
        calibration = thresholds.calibrate(
            impostors if len(impostors) else np.zeros(1), count, settings.false_accepts, eval_set.calibration
        )
        basis = progress.counted(count, "validation identity")
        progress.note(f"two photos match from a similarity of {calibration['threshold']:.3f}, by {basis}")
        return calibration


def pairs_of(eval_set: EvalSet[Embedding]) -> Pairs:
    return Pairs.of([prediction.embedding for prediction in eval_set.predictions], identity_list(eval_set.examples))


def _by_weight_of_identities(eval_set: EvalSet[Embedding]) -> Callable[[np.ndarray], Metrics]:
    """Photos of one identity are not independent, so it is identities that a bootstrap draws."""
    pairs, people = pairs_of(eval_set), np.unique(identity_list(eval_set.examples), return_inverse=True)[1]
    first, second = people[pairs.first], people[pairs.second]

    def figures(times: np.ndarray) -> Metrics:
        weights = times[first] * np.where(pairs.same, 1, times[second])
        return pairs.figures(weights) if weights[pairs.same].any() and weights[~pairs.same].any() else {}

    return figures
