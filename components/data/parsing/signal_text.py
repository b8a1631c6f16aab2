"""Signals as text, one a line."""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from convpipe.components.data.parsing.text import read_lines
from convpipe.components.errors import Unreadable

MISSING = ("", "?", "na")


def signal_rows(path: Path) -> Iterator[tuple[int, str, np.ndarray]]:
    """Each line's number, first field and further values. Lines above the first signal are titles."""
    started = False
    for number, line in read_lines(path):
        first, *fields = _fields(line)
        values = np.array(list(map(_value, fields)))
        known = np.flatnonzero(~np.isnan(values))
        is_header = not started and np.array_equal(values[1:], values[:-1] + 1) and first[:1] not in "0123456789-"
        started = started or (np.isfinite(values).sum() > 1 and not is_header)
        if started:
            yield number, first, values[: known[-1] + 1] if len(known) else values  # shorter ones are padded with NaN


def unlabelled_signals(path: Path, usual_length: int) -> Iterator[tuple[int, np.ndarray]]:
    """Each line's number and values, without a first field that is a class.

    It is not one if any line starts with a fraction, or if with it every line has the usual length.
    """
    rows = [(number, _value(first), values) for number, first, values in signal_rows(path)]
    if not rows:
        raise Unreadable("it holds no signal. Write one a line, with its values side by side")
    has_fractions = any(np.isfinite(first) and first % 1 for _, first, _ in rows)
    starts_with_value = has_fractions or all(
        np.isfinite(first) and len(rest) + 1 == usual_length for _, first, rest in rows
    )
    for number, first, values in rows:
        yield number, np.append(first, values) if starts_with_value else values


def _value(field: str) -> float:
    """What is no number becomes infinite, so that its signal is reported."""
    try:
        return np.nan if field.lower() in MISSING else float(field.replace(",", "."))
    except ValueError:
        return np.inf


def _fields(line: str) -> list[str]:
    """Where there are tabs, semicolons or spaces between the values, a comma inside one is a decimal one."""
    separator = "\t" if "\t" in line else ";" if ";" in line else r"\s+" if re.search(r"\d\s+-?\d", line) else ","
    return [field.strip().strip('"') for field in re.split(separator, line)]
