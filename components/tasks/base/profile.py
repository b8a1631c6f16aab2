"""What a model's predictions are like, so that those in service can be held against those on validation."""

from dataclasses import dataclass, field

from convpipe.components.tasks.base.prediction import FROM_FEATURES, Prediction

SCORE_BINS = 10
UNFAMILIAR_SHARE = f"{FROM_FEATURES}flagged"  # of the validation examples, in the calibration


@dataclass
class Profile:
    inputs: int = 0
    by_class: dict[str, int] = field(default_factory=dict)  # answers: one for each label or box
    scores: list[int] = field(default_factory=lambda: [0] * SCORE_BINS)  # answers, by the tenth of their score
    score_sum: float = 0
    unfamiliar: float = 0  # inputs

    def add(self, prediction: Prediction) -> None:
        self.inputs += 1
        self.unfamiliar += bool(getattr(prediction, "unfamiliar", False))
        for label, score in prediction.found():
            self.by_class[label] = self.by_class.get(label, 0) + 1
            self.scores[min(int(score * SCORE_BINS), SCORE_BINS - 1) if score >= 0 else 0] += 1
            self.score_sum += score
