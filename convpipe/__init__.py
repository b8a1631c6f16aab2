"""A folder of labelled images becomes a checked, served model."""

from importlib import import_module
from types import ModuleType

from components.errors import ConvpipeError, InputError, Refused
from convpipe import metrics, models, ops
from pipeline.api import evaluate, load, run

__all__ = ["ConvpipeError", "InputError", "Refused", "evaluate", "load", "metrics", "models", "ops", "run"]


def __getattr__(name: str) -> ModuleType:
    """`filters` imports TensorFlow, so it comes when it is first used."""
    if name != "filters":
        raise AttributeError(f"module 'convpipe' has no attribute '{name}'")
    return import_module("convpipe.filters")
