"""The report's table of figures by class."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from convpipe.components.figures.blocks import Table, marked, table
from convpipe.components.metrics.weak_classes import weak_classes


def class_table(
    header: Sequence[str], rows: Iterable[Sequence[Any]], scores: Mapping[str, float], caption: str
) -> Table:
    """Each row starts with its class. They are sorted by their `scores`, the lowest first, and weak ones are marked."""
    ordered, weak = sorted(rows, key=lambda row: scores.get(row[0], math.inf)), set(weak_classes(scores))
    listed = table(f"By {header[0]}", header, ordered, caption, folded=len(ordered) > 30)
    return marked(listed, ["weak" if row[0] in weak else "" for row in ordered])
