"""Classification: one class an image."""

from convpipe.components.tasks.base.settings import RecallSettings
from convpipe.components.tasks.base.task import Task

TASK = Task(
    "classify",
    labels="convpipe.components.tasks.classify.labels:ClassLabels",
    preprocessor="convpipe.components.tasks.classify.labels:ClassPreprocessor",
    models="convpipe.components.tasks.classify.models:Classifiers",
    prediction="convpipe.components.tasks.classify.prediction:Classification",
    evaluator="convpipe.components.tasks.classify.evaluator:ClassEvaluator",
    reporter="convpipe.components.tasks.classify.reporter:ClassReporter",
    settings={"evaluate": RecallSettings},
    pretrained={"imagenet": "convpipe.components.tasks.classify.pretrained:imagenet"},
)
