"""What later stages read from the artifacts of earlier ones."""

from dataclasses import dataclass

from convpipe.components.data.examples import Index
from convpipe.components.files import read_json
from convpipe.components.inference.manifest import read_trained_on
from convpipe.components.metrics.values import ClassMetrics, Metrics
from convpipe.components.stages.job import Job
from convpipe.components.tasks.base.prediction import Calibration
from convpipe.components.tasks.base.spec import ModelSpec

MODEL_SPEC, EVALUATION = "plan.json", "evaluation.json"


@dataclass(frozen=True)
class Evaluation:
    calibration: Calibration
    validation: Metrics
    test: Metrics
    by_class: ClassMetrics  # on the test split


def load_spec(job: Job) -> ModelSpec:
    return read_json(job.inputs["build"] / MODEL_SPEC, ModelSpec)


def load_unseen_index(job: Job) -> Index:
    """The validated examples, without the held-out ones that a warm start's ancestors trained on."""
    return Index.load(job.inputs["validate"]).new_to(read_trained_on(job.inputs["build"]))
