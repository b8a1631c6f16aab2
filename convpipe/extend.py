"""What a reader or a task of your own imports. docs/extending.md describes each name."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from convpipe.components.data.examples import UNLABELLED, Box, Entry, Example, Finding, Labels, Listing, Point
from convpipe.components.data.source import Source
from convpipe.components.figures.blocks import PictureGrid, picture, table
from convpipe.components.modalities import thumbnail
from convpipe.components.runtime.startup import start_tensorflow
from convpipe.components.settings import Settings
from convpipe.components.tasks.base.averaged import AveragedEvaluator
from convpipe.components.tasks.base.boxes import BoxLabels, BoxPreprocessor
from convpipe.components.tasks.base.evaluator import EvalSet, MetricSet
from convpipe.components.tasks.base.labels import LabelHandler
from convpipe.components.tasks.base.models import Method, ModelFactory
from convpipe.components.tasks.base.prediction import Prediction
from convpipe.components.tasks.base.preprocessor import Preprocessor
from convpipe.components.tasks.base.reporter import Reporter
from convpipe.components.tasks.base.spec import Details, ModelSpec
from convpipe.components.tasks.base.task import Task

if TYPE_CHECKING:
    from convpipe.components.tasks.base.network import Network, to_original
    from convpipe.components.tasks.base.objective import DefaultRecipe, Objective

__all__ = [
    "UNLABELLED",
    "AveragedEvaluator",
    "Box",
    "BoxLabels",
    "BoxPreprocessor",
    "DefaultRecipe",
    "Details",
    "Entry",
    "EvalSet",
    "Example",
    "Finding",
    "LabelHandler",
    "Labels",
    "Listing",
    "Method",
    "MetricSet",
    "ModelFactory",
    "ModelSpec",
    "Network",
    "Objective",
    "PictureGrid",
    "Point",
    "Prediction",
    "Preprocessor",
    "Reporter",
    "Settings",
    "Source",
    "Task",
    "picture",
    "table",
    "thumbnail",
    "to_original",
]

# These import TensorFlow, which a reader must not cost every run. So they come when they are first used.
_LATE = {
    "Network": "convpipe.components.tasks.base.network",
    "to_original": "convpipe.components.tasks.base.network",
    "DefaultRecipe": "convpipe.components.tasks.base.objective",
    "Objective": "convpipe.components.tasks.base.objective",
}


def __getattr__(name: str) -> Any:
    if name not in _LATE:
        raise AttributeError(f"module 'convpipe.extend' has no attribute '{name}'")
    start_tensorflow()
    return getattr(import_module(_LATE[name]), name)
