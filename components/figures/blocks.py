"""The pieces of a report. They hold text, never markup; the report escapes all of it."""

import base64
import io
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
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
    kind: Literal["gallery"] = "gallery"


Block = Table | PictureGrid


def table(
    title: str, header: Sequence[str], rows: Iterable[Sequence[object]], caption: str = "", folded: bool = False
) -> Table:
    return Table(title, list(header), [[cell(value) for value in row] for row in rows], caption, folded=folded)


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
