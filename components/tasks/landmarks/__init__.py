"""Landmarks: the named points of at most one object an image."""

from convpipe.components.tasks.base.task import Task

TASK = Task(
    "landmarks",
    labels="convpipe.components.tasks.landmarks.labels:PointLabels",
    preprocessor="convpipe.components.tasks.landmarks.labels:PointPreprocessor",
    models="convpipe.components.tasks.landmarks.models:LandmarkModels",
    prediction="convpipe.components.tasks.landmarks.prediction:Keypoints",
    evaluator="convpipe.components.tasks.landmarks.evaluator:LandmarkEvaluator",
    reporter="convpipe.components.tasks.landmarks.reporter:LandmarkReporter",
)
