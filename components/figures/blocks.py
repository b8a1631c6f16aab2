"""The pieces of a report. They hold text, never markup; the report escapes all of it."""

import base64
import io
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from PIL import Image


@dataclass(frozen=True)
class Table:
    title: str
    header: list[str]
    rows: list[list[str]]
    caption: str = ""
    shades: list[list[float]] = field(default_factory=list)  # 0..1 for each cell after the first of a row
    folded: bool = False
    marks: list[str] = field(default_factory=list)  # for each row, a word such as "weak" that flags it, or ""
    section: str | None = None  # of the report, if not that of its stage
    kind: Literal["table"] = "table"


@dataclass(frozen=True)
class Picture:
    source: str  # a data: address
    caption: str = ""


@dataclass(frozen=True)
class PictureGrid:
    title: str
    pictures: list[Picture]
    caption: str = ""
    width: int = 150  # of each picture on the page
    folded: bool = False
    section: str | None = None
    kind: Literal["gallery"] = "gallery"


Block = Table | PictureGrid


@dataclass(frozen=True)
class Answer:
    """One of the questions at the top of a report."""

    question: str
    text: str
    needs_action: bool = False
    section: str | None = None  # where the details are


def table(
    title: str, header: Sequence[str], rows: Iterable[Sequence[object]], caption: str = "", folded: bool = False
) -> Table:
    return Table(title, list(header), [[cell(value) for value in row] for row in rows], caption, folded=folded)


def marked(rows: Table, marks: Sequence[str]) -> Table:
    """The marked rows come first. A table that has any is never folded."""
    order = sorted(range(len(marks)), key=lambda row: not marks[row])
    folded = rows.folded and not any(marks)
    return replace(rows, rows=[rows.rows[row] for row in order], marks=[marks[row] for row in order], folded=folded)


def cell(value: object) -> str:
    if value is None:
        return "-"
    if isinstance(value, float):
        return "-" if value != value else f"{value:.3f}"
    return f"{value:,}" if isinstance(value, int) else str(value)


def picture(image: Image.Image, caption: str = "") -> Picture:
    if max(image.size) < 64:  # a browser would blur it
        factor = 128 // max(image.size)
        image = image.resize((image.width * factor, image.height * factor), Image.Resampling.NEAREST)
    buffer = io.BytesIO()
    image.save(buffer, "JPEG", quality=85)
    return Picture(data_address("image/jpeg", buffer.getvalue()), caption)


def data_address(media_type: str, data: bytes) -> str:
    return f"data:{media_type};base64,{base64.b64encode(data).decode()}"
