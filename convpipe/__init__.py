"""A folder of labelled images becomes a checked, served model."""

from importlib import import_module
from types import ModuleType

from convpipe import metrics, models, ops
from convpipe.components.errors import ConvpipeError, InputError, Refused
from convpipe.components.version import __version__
from convpipe.pipeline.api import evaluate, load, push, run, tune

__all__ = [
    "ConvpipeError",
    "InputError",
    "Refused",
    "__version__",
    "evaluate",
    "load",
    "metrics",
    "models",
    "ops",
    "push",
    "run",
    "tune",
]


def __getattr__(name: str) -> ModuleType:
    """`filters` imports TensorFlow, so it comes when it is first used."""
    if name != "filters":
        raise AttributeError(f"module 'convpipe' has no attribute '{name}'")
    return import_module("convpipe.filters")
