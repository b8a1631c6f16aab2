"""Reading annotation files, and the numbers in them."""

import math
from pathlib import Path
from typing import Any

from convpipe.components.data.source import class_name
from convpipe.components.errors import InputError

MAX_ANNOTATION_BYTES = 2**30


class BadAnnotation(InputError):
    """One annotation file cannot be used. Where a data set has many, the others go on."""

    def __init__(self, path: Path, cause: str) -> None:
        super().__init__(f"{path}: {cause}")
        self.cause = cause  # with the remedy


def read_bytes(path: Path) -> bytes:
    try:
        if path.stat().st_size > MAX_ANNOTATION_BYTES:
            raise BadAnnotation(path, f"It is larger than {MAX_ANNOTATION_BYTES >> 30} GiB. Split it into several.")
        return path.read_bytes()
    except OSError as error:
        raise BadAnnotation(path, f"It cannot be opened ({error.strerror}). Check the file.") from error


def read_text(path: Path) -> str:
    try:
        return read_bytes(path).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise BadAnnotation(path, "It is not UTF-8 text. Save it as UTF-8.") from error


def read_lines(path: Path) -> list[tuple[int, str]]:
    """The lines that say something, with their numbers."""
    lines = enumerate((line.strip() for line in read_text(path).splitlines()), start=1)
    return [(count, line) for count, line in lines if _says_something(line)]


def read_class_names(path: Path) -> list[str]:
    """One a line. A lone comma is no blank row here: it is a class of a character set."""
    lines = map(class_name, read_text(path).splitlines())
    return [line for line in lines if len(line) == 1 or _says_something(line)]


def _says_something(line: str) -> bool:
    return bool(line.strip(",; \t")) and not line.startswith("# ")


def fields_of(line: str) -> list[str]:
    """A row of values apart by spaces, semicolons or commas. Where there are spaces or semicolons, a comma inside a
    value is a decimal one."""
    fields = [field.strip(",") for field in line.replace(";", " ").split()]
    return [field for field in (line.split(",") if len(fields) == 1 else fields) if field]


def number(value: Any) -> float:
    """Raises ValueError, with the value in its message."""
    try:
        result = float(value.replace(",", ".") if isinstance(value, str) else value)
    except (TypeError, ValueError):
        result = math.nan
    if not math.isfinite(result):
        raise ValueError(f"{value!r} is not a number" if value not in (None, "") else "a number is missing")
    return result


def flag(value: Any) -> bool:
    return str(value).strip().lower() in ("1", "1.0", "true", "yes")


def frame_of(width: Any, height: Any) -> tuple[float, float] | None:
    """A stated image size. Tools that do not know it leave it out, or write 0 or 1."""
    try:
        size = number(width), number(height)
    except ValueError:
        return None
    return size if min(size) > 1 else None
