"""Detection: any number of boxes an image, each with a class."""

from convpipe.components.tasks.base.settings import RecallSettings
from convpipe.components.tasks.base.task import Task

TASK = Task(
    "detect",
    labels="convpipe.components.tasks.detect.labels:DetectionLabels",
    preprocessor="convpipe.components.tasks.detect.labels:DetectionPreprocessor",
    models="convpipe.components.tasks.detect.models:Detectors",
    prediction="convpipe.components.tasks.detect.prediction:Detections",
    evaluator="convpipe.components.tasks.detect.evaluator:DetectionEvaluator",
    reporter="convpipe.components.tasks.detect.reporter:DetectionReporter",
    settings={"evaluate": RecallSettings},
    commands=["convpipe.components.tasks.detect.commands.score:score"],
    pretrained={"coco": "convpipe.components.tasks.detect.detr:coco"},
)
