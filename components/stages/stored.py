"""What later stages read from the artifacts of earlier ones."""

from dataclasses import dataclass, field

from convpipe.components.data.examples import Index
from convpipe.components.data.pictures import Pictures
from convpipe.components.files import read_json
from convpipe.components.metrics.values import ClassMetrics, Metrics
from convpipe.components.stages.job import Job
from convpipe.components.tasks.base.cross_validation import CrossValidation
from convpipe.components.tasks.base.prediction import Calibration
from convpipe.components.tasks.base.profile import Profile
from convpipe.components.tasks.base.spec import ModelSpec

MODEL_SPEC, EVALUATION = "plan.json", "evaluation.json"
ANCESTRY, CROSS_VALIDATION = "ancestry.json.gz", "cross_validation.json.gz"


@dataclass(frozen=True)
class Evaluation:
    calibration: Calibration
    validation: Metrics
    test: Metrics
    by_class: ClassMetrics  # on the test split
    from_features: Calibration = field(default_factory=dict)
    profile: Profile | None = None  # of the validation split


@dataclass(frozen=True)
class Ancestry:
    """What the exports that a warm start goes back to have trained on."""

    trained_on: list[str] = field(default_factory=list)
    pictures: Pictures = field(default_factory=Pictures)
    secret: str | None = None  # the id of the one that blinds some of `trained_on`


def load_ancestry(job: Job) -> Ancestry:
    return read_json(job.inputs["build"] / ANCESTRY, Ancestry)


def load_spec(job: Job) -> ModelSpec:
    return read_json(job.inputs["build"] / MODEL_SPEC, ModelSpec)


def load_unseen_index(job: Job) -> Index:
    """The validated examples, without the held-out ones that a warm start's ancestors trained on."""
    return Index.load(job.inputs["validate"]).new_to(set(load_ancestry(job).trained_on))


def load_cross_validation(job: Job) -> CrossValidation | None:
    path = job.inputs["train"] / CROSS_VALIDATION
    return read_json(path, CrossValidation) if path.exists() else None
