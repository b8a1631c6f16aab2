"""The labels, metrics and answers of verification. There are no classes: the model is for identities it never saw."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, ClassVar, Literal

import numpy as np
from PIL import Image
from pydantic import Field

from components import progress
from components.data.examples import Example, Finding, Labels, content_id
from components.errors import ConvpipeError
from components.figures.drawing import with_caption
from components.figures.values import grey_picture
from components.metrics.comparison import Figure, Scorecard
from components.metrics.intervals import bootstrap
from components.metrics.verification import Pairs, rank_one
from components.models import architecture_named
from components.settings import Settings
from components.tasks.face import thresholds
from components.tasks.task import (
    Answer,
    Calibration,
    Metrics,
    Outcome,
    Plan,
    Task,
    backbone_for,
    image_sizes,
    weights_kind,
)

if TYPE_CHECKING:
    from components.data.packs import Packs
    from components.figures.blocks import Block
    from components.models.settings import ModelSettings
    from components.tasks.settings import EvaluateSettings

COLLAPSED = 0.01  # the mean squared distance of two identities; in a sound model it is about 2


class FaceOptions(Settings):
    embedding_size: int = Field(128, ge=2, le=2048)
    photos_each: int = Field(4, ge=2, le=32)  # K
    margin: float | None = Field(None, gt=0, le=2)
    mining: Literal["semi_hard", "hard"] = "semi_hard"
    comparison: Literal["difference", "chi_squared"] = "difference"


def identity_of(name: str) -> str:
    """An export records these. They hide a name only from someone who cannot guess it."""
    return content_id(f"identity:{name.casefold()}".encode())


class Face(Task):
    name, labels = "face", "classify"
    methods: ClassVar = {
        "triplet": "components.tasks.face.siamese:Triplet",
        "pairs": "components.tasks.face.siamese:PairClassifier",
        "arcface": "components.tasks.face.siamese:ArcFace",
    }
    options = FaceOptions
    figures = ("auc", "tar_at_1_in_100", "tar_at_1_in_1000", "rank1", "true_accepts")
    lower_is_better = ("eer", "false_accepts")
    headline = ("auc", "eer")
    chosen_by = "auc"
    usual_model = "triplet"
    needs = "Each split takes two identities of its own, one of them with two photos. Add some, or raise data.splits."
    default_augment: ClassVar = [
        "flip",
        "scale",
        "translate",
        "rotate",
        {"colour_jitter": {"brightness": 0.3, "contrast": 0.3, "saturation": 0.3}},
    ]
    has_labels_to_doubt = False
    discloses = "hashes of the identities' names, against which a guess can be tested"
    evaluate_keys = ("false_accepts",)

    def screen(self, examples: Sequence[Example]) -> tuple[list[Example], list[Finding]]:
        message = "It has no identity, so it is left out. Give it one."
        kept = [
            replace(one, labels=Labels(identity=identity_of(one.labels.name))) for one in examples if one.labels.name
        ]
        return kept, [Finding("orphan", example.name, message) for example in examples if not example.labels.name]

    def can_judge(self, examples: Sequence[Example]) -> bool:
        return 2 <= len(set(_identities(examples))) < len(examples)

    def plan(self, settings: ModelSettings, examples: Sequence[Example], classes: list[str], device: str) -> Plan:
        backbone = backbone_for(settings, device)
        weights, shape = weights_kind(settings, backbone), np.median(image_sizes(examples), axis=0)
        side = 64 if architecture_named(backbone).usual_size < 64 else 160 if weights != "none" else 112
        usual = tuple(((shape * side / shape.prod() ** 0.5 / 16).round().clip(2, 16) * 16).astype(int).tolist())
        details = {"identities": sorted(Counter(_identities(examples)))}
        name = settings.name or self.usual_model
        return Plan(self.name, name, backbone, weights, settings.sides(2) or usual, [], details)

    def measure(self, outcome: Outcome) -> Metrics:
        pairs = _pairs(outcome)
        accepted = pairs.similarity >= outcome.calibration["threshold"]
        return pairs.figures() | {
            "rank1": rank_one([answer["embedding"] for answer in outcome.answers], _identities(outcome.examples)),
            "true_accepts": float(accepted[pairs.same].mean()),
            "false_accepts": float(accepted[~pairs.same].mean()),
            "spread": float(2 - 2 * pairs.similarity[~pairs.same].mean()),
        }

    def check_training(self, metrics: Metrics) -> None:
        if metrics["spread"] < COLLAPSED:
            raise ConvpipeError(
                f"The embeddings have collapsed: two identities lie {metrics['spread']:.1g} apart, where about 2 is "
                "sound. Lower train.learning_rate, use semi_hard mining or arcface, or start from pretrained weights."
            )

    def scorecard(self, outcome: Outcome, classes: list[str]) -> Scorecard:
        _, first = np.unique(_identities(outcome.examples), return_index=True)
        figures, names = _by_weight_of_identities(outcome), ("auc", "tar_at_1_in_100")

        def measure(times: np.ndarray) -> np.ndarray:  # an identity counts as often as its first photo is drawn
            found = figures(times[first])
            return np.array([found.get(name, np.nan) for name in names])

        return Scorecard(len(outcome.examples), dict.fromkeys(map(Figure, names), len(outcome.examples)), measure)

    def intervals(self, outcome: Outcome) -> dict[str, tuple[float, float]]:
        figures, count = _by_weight_of_identities(outcome), len(set(_identities(outcome.examples)))
        return bootstrap(lambda chosen: figures(np.bincount(chosen, minlength=count)), count, 200)

    def uncalibrated(self, classes: list[str]) -> Calibration:
        return thresholds.calibrate(np.array([0.5]), 2, 0.01)

    def calibrate(self, outcome: Outcome, training: Sequence[Example], settings: EvaluateSettings) -> Calibration:
        pairs, count = _pairs(outcome), len(set(_identities(outcome.examples)))
        calibration = thresholds.calibrate(pairs.similarity[~pairs.same], count, settings.false_accepts)
        basis = progress.counted(count, "validation identity")
        progress.note(f"two photos match from a similarity of {calibration['threshold']:.3f}, by {basis}")
        return calibration

    def explain(self, outcome: Outcome, packs: Packs) -> list[Block]:
        from components.tasks.face.figures import explain

        return explain(outcome, _pairs(outcome), packs)

    def disagreement(self, first: Answer, second: Answer) -> float:
        return float(np.abs(first["embedding"] - second["embedding"]).max())

    def describe(self, answer: Answer, threshold: float | None) -> dict[str, Any]:
        return {"embedding": answer["embedding"].tolist()}

    def caption(self, described: dict[str, Any]) -> str:
        first = ", ".join(f"{value:.2f}" for value in described["embedding"][:3])
        return f"[{first}, ...] ({len(described['embedding'])} numbers)"

    def draw(self, image: Image.Image, described: dict[str, Any], classes: list[str]) -> Image.Image:
        """With the embedding as a bar code."""
        page = with_caption(image, "")
        bars = grey_picture(np.array(described["embedding"])[None]).convert("RGB")
        page.paste(bars.resize((page.width, page.height - image.height), Image.Resampling.NEAREST), (0, image.height))
        return page


def _identities(examples: Sequence[Example]) -> list[str]:
    return [str(example.labels.identity) for example in examples]


def _pairs(outcome: Outcome) -> Pairs:
    return Pairs.of([answer["embedding"] for answer in outcome.answers], _identities(outcome.examples))


def _by_weight_of_identities(outcome: Outcome) -> Callable[[np.ndarray], Metrics]:
    """Photos of one identity are not independent, so it is identities that a bootstrap draws."""
    pairs, people = _pairs(outcome), np.unique(_identities(outcome.examples), return_inverse=True)[1]
    first, second = people[pairs.first], people[pairs.second]

    def figures(times: np.ndarray) -> Metrics:
        weights = times[first] * np.where(pairs.same, 1, times[second])
        return pairs.figures(weights) if weights[pairs.same].any() and weights[~pairs.same].any() else {}

    return figures
