"""Laying blocks out as a page."""

from dataclasses import dataclass
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from convpipe.components.figures.blocks import Block
from convpipe.components.files import replacing


@dataclass(frozen=True)
class Page:
    title: str
    subtitle: str
    figures: dict[str, float]
    sections: dict[str, list[Block]]
    warning: str | None = None

    def write(self, path: Path) -> None:
        templates = Environment(
            loader=PackageLoader("convpipe.components.report", "."), autoescape=True, undefined=StrictUndefined
        )
        templates.tests["number_like"] = lambda text: not text.strip("0123456789.,-% to")
        with replacing(path) as stream:
            stream.write(templates.get_template("page.html").render(page=self).encode(errors="replace"))
