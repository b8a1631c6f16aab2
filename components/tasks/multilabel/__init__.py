"""Multi-label classification: any number of labels an image, or none."""

from convpipe.components.tasks.base.task import Task

TASK = Task(
    "multilabel",
    labels="convpipe.components.tasks.multilabel.labels:TagLabels",
    preprocessor="convpipe.components.tasks.multilabel.labels:TagPreprocessor",
    models="convpipe.components.tasks.multilabel.models:Taggers",
    prediction="convpipe.components.tasks.multilabel.prediction:Tags",
    evaluator="convpipe.components.tasks.multilabel.evaluator:TagEvaluator",
    reporter="convpipe.components.tasks.multilabel.reporter:TagReporter",
)
