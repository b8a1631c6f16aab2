"""The failures that are reported as one message, without a traceback."""

from collections.abc import Iterable
from difflib import get_close_matches
from typing import Any


class ConvpipeError(Exception):
    """A failure that the message explains in full."""

    exit_status = 1


class InputError(ConvpipeError, ValueError):
    """The user's input is at fault. The message gives the file, the cause and the remedy."""

    exit_status = 2


class Damaged(InputError):
    """A file that convpipe wrote is not as it was written."""

    def __init__(self, path: object, remedy: str = "Restore it from a backup, or delete it.") -> None:
        super().__init__(f"{path}: it is damaged or missing. {remedy}")
        self.path, self.remedy = path, remedy

    def __reduce__(self) -> tuple[Any, ...]:  # it may be raised in a process of the data loader
        return Damaged, (self.path, self.remedy)


class Refused(ConvpipeError):
    """The gate kept the model from being served. `result` is the run, with its metrics and report."""

    exit_status = 3
    result: Any = None


class Preempted(ConvpipeError):
    """SIGTERM ended the training, after a checkpoint."""

    exit_status = 143


class Pruned(ConvpipeError):
    """A trial of `tune` was stopped early. The message says why."""


class Unreadable(ValueError):
    """One input cannot be decoded. The message gives the cause, without the file's name."""


def suggest(name: str, known: Iterable[str]) -> str:
    """The sentence that follows "unknown NAME": the nearest known name, or else all of them."""
    choices = list(known)
    nearest = get_close_matches(name.lower(), choices, n=1)
    return f"Did you mean '{nearest[0]}'?" if nearest else f"Choose from: {', '.join(choices) or '(none)'}."


def require_known(noun: str, name: str, known: Iterable[str]) -> str:
    if name not in known:
        raise InputError(f"unknown {noun} '{name}'. {suggest(name, known)}")
    return name
