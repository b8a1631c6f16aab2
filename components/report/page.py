"""Laying blocks out as a page."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from convpipe.components.figures.blocks import Answer, Block, Table
from convpipe.components.files import replacing
from convpipe.components.metrics.values import Metrics
from convpipe.components.tasks.base.task import Task

PHONE_LETTERS = 44  # in a line


class Figure(NamedTuple):
    name: str
    value: float
    meaning: str


def headline_figures(task: Task, metrics: Metrics, prefix: str = "") -> list[Figure]:
    own = task.evaluator.metrics
    return [Figure(prefix + name, metrics[name], own.meanings.get(name, "")) for name in own.headline if metrics]


@dataclass(frozen=True)
class Page:
    title: str
    subtitle: str
    sections: dict[str, list[Block]]
    figures: list[Figure] = field(default_factory=list)
    answers: list[Answer] = field(default_factory=list)
    warning: str | None = None

    def write(self, path: Path) -> None:
        templates = Environment(
            loader=PackageLoader("convpipe.components.report", "."), autoescape=True, undefined=StrictUndefined
        )
        templates.tests["number_like"] = lambda text: not text.strip("0123456789.,-% to")
        templates.tests["wide"] = _is_wide
        # Users' text is escaped first, so this can only wrap it.
        templates.filters["code"] = lambda text: Markup(re.sub("`([^`]+)`", r"<code>\1</code>", str(escape(text))))
        with replacing(path) as stream:
            stream.write(templates.get_template("page.html").render(page=self).encode(errors="replace"))


def _is_wide(table: Table) -> bool:
    """Its columns would not fit a phone, even with their long cells wrapped."""
    columns = zip(*table.rows, *filter(None, [table.header]), strict=False)
    return bool(table.header) and sum(2 + min(18, max(map(len, column))) for column in columns) > PHONE_LETTERS
