"""A folder of labelled images becomes a checked, served model."""

from components.errors import ConvpipeError, InputError, Refused
from convpipe import metrics, models, ops
from pipeline.api import evaluate, load, run

__all__ = ["ConvpipeError", "InputError", "Refused", "evaluate", "load", "metrics", "models", "ops", "run"]
