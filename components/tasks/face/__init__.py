"""Faces, or any identities: an embedding in which photos of one lie close together."""

from convpipe.components.tasks.base.task import Task
from convpipe.components.tasks.face.settings import FaceEvaluateSettings

TASK = Task(
    "face",
    labels="convpipe.components.tasks.face.labels:IdentityLabels",
    preprocessor="convpipe.components.tasks.face.labels:FacePreprocessor",
    models="convpipe.components.tasks.face.models:Embedders",
    prediction="convpipe.components.tasks.face.prediction:Embedding",
    evaluator="convpipe.components.tasks.face.evaluator:VerificationEvaluator",
    reporter="convpipe.components.tasks.face.reporter:FaceReporter",
    settings={"evaluate": FaceEvaluateSettings},
    commands=["convpipe.components.tasks.face.commands.faces:faces"],
    pretrained={"faces": "convpipe.components.tasks.face.pretrained:faces"},
    annotator="convpipe.components.tasks.face.commands.naming:Namer",
)
