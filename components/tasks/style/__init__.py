"""Style transfer: by optimising one picture, and by a network that is trained for one style."""

from convpipe.components.tasks.base.task import Task
from convpipe.components.tasks.style.settings import StyleModelSettings

TASK = Task(
    "style",
    labels="convpipe.components.tasks.style.labels:NoLabels",
    preprocessor="convpipe.components.tasks.style.labels:StylePreprocessor",
    models="convpipe.components.tasks.style.models:StyleModels",
    prediction="convpipe.components.tasks.style.prediction:StylizedImage",
    evaluator="convpipe.components.tasks.style.evaluator:StyleEvaluator",
    reporter="convpipe.components.tasks.style.reporter:StyleReporter",
    settings={"model": StyleModelSettings},
    commands=["convpipe.components.tasks.style.commands.stylize:stylize"],
)
