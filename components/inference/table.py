"""Predictions as CSV: a row for each box, label or face, or else for each input."""

import csv
import io
import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any

from convpipe.components.errors import InputError
from convpipe.components.files import as_text, replacing, require_writable

Fields = dict[str, Any]  # of a line of `predict --json`
ENCODING = "utf-8-sig"  # without the mark, Excel misreads other scripts


@contextmanager
def csv_file(path: Path | None) -> Iterator[Callable[[Fields], Fields]]:
    """Yields a function that adds a result, and gives it back. They wait on disk until all columns are known."""
    if path is None:
        yield lambda fields: fields
        return
    if path.is_dir() or (path.exists() and not _holds_predictions(path)):
        raise InputError(f"{path}: it exists, and does not hold earlier predictions. Choose another name.")
    require_writable(path.parent)
    with TemporaryFile("w+") as waiting:

        def add(fields: Fields) -> Fields:
            print(json.dumps(fields), file=waiting)
            return fields

        def results() -> Iterator[Fields]:
            waiting.seek(0)
            return map(json.loads, waiting)

        yield add
        with replacing(path) as stream:
            write_csv(results, stream)


def write_csv(results: Callable[[], Iterable[Fields]], stream: IO[bytes]) -> None:
    names = dict.fromkeys(name for fields in results() for row in _rows(fields) for name in row if name != "error")
    text = io.TextIOWrapper(stream, ENCODING, "backslashreplace", newline="")
    writer = csv.DictWriter(text, [*names, "error"])
    writer.writeheader()
    writer.writerows({name: as_text(cell) for name, cell in row.items()} for one in results() for row in _rows(one))
    text.detach()


def _rows(fields: Fields) -> list[Fields]:
    """A row for each item of its list of records. The ranking `top` goes into columns instead."""
    lists = ((name, one) for name, one in fields.items() if isinstance(one, list) and name != "top")
    listed = next((name for name, one in lists if all(isinstance(item, dict) for item in one)), None)
    shared = {name: one for name, one in fields.items() if not listed or (name != listed and one is not None)}
    return [dict(_cells("", shared | one)) for one in fields.get(listed or "") or [{}]]


def _cells(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    if name == "box":
        yield from zip(("x0", "y0", "x1", "y1"), value, strict=True)
    elif isinstance(value, dict | list):
        is_point = name.startswith("points_") and len(value) == 2
        parts = (
            value.items()
            if isinstance(value, dict)
            else zip("xy", value, strict=True)
            if is_point
            else enumerate(value, 1)
        )
        for key, part in parts:
            yield from _cells(f"{name}_{key}" if name else str(key), part)
    else:
        yield name, value


def _holds_predictions(path: Path) -> bool:
    with path.open(encoding=ENCODING, errors="replace") as stream:
        header = stream.readline(2**20).strip()
    return not header or (header.startswith("path,") and header.endswith(",error"))
