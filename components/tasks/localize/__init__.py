"""Localisation: at most one object an image, with its box and its class."""

from convpipe.components.tasks.base.task import Task

TASK = Task(
    "localize",
    labels="convpipe.components.tasks.localize.labels:SingleBoxLabels",
    preprocessor="convpipe.components.tasks.localize.labels:SingleBoxPreprocessor",
    models="convpipe.components.tasks.localize.models:Locators",
    prediction="convpipe.components.tasks.localize.prediction:Localization",
    evaluator="convpipe.components.tasks.localize.evaluator:LocalizationEvaluator",
    reporter="convpipe.components.tasks.localize.reporter:LocalizationReporter",
)
