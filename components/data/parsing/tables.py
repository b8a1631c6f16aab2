"""The rows of CSV files, however they were saved."""

import csv
import io
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path

from convpipe.components.data.examples import Split
from convpipe.components.data.parsing.collector import Collector
from convpipe.components.data.parsing.text import BadAnnotation, read_bytes, read_text
from convpipe.components.data.source import Source, split_named, split_of

FILE_TITLES = (
    *("filename", "file", "filepath", "imagepath", "path", "image"),
    *("imagename", "imagefile", "imageid", "img", "id"),
)
LINES_ABOVE_HEADER = 20
Row = dict[str, str]  # with "line", and with "split" and "group" where there are such columns
Columns = dict[str, int]
ColumnsOf = Callable[[list[str], Path], Columns | None]  # None, if that line is not the reader's header


def table_names(source: Source) -> list[str]:
    # A competition's sample submission has the same columns as its labels, with dummy values.
    return [name for name in source.candidates(".csv", ".tsv") if source.file or "submission" not in name.lower()]


def read_tables(source: Source, mark: bytes, columns_of: ColumnsOf) -> dict[str, list[Row]]:
    """The rows of each table. A file whose start lacks the pattern `mark` is not decoded, so it may be anything."""
    tables = {}
    for name in table_names(source):
        if re.search(mark, read_bytes(source.root / name)[:4096].replace(b"\0", b"").lower()):
            tables[name] = list(_rows(source.root / name, columns_of, source.group_by))
    return {name: rows for name, rows in tables.items() if rows}


def rows_by_image(
    collector: Collector, name: str, rows: list[Row]
) -> Iterator[tuple[str | None, Split | None, list[Row]]]:
    by_image: dict[tuple[str, Split | None], list[Row]] = defaultdict(list)
    for row in rows:
        split = split_named(row.get("split", ""))
        if row.get("split") and not split:
            cause = f"Line {row['line']}: '{row['split']}' is no split. Write train, validation or test."
            raise BadAnnotation(collector.source.root / name, cause)
        by_image[row["file"], split or split_of(name)].append(row)
    for (reference, split), own in by_image.items():
        image = collector.find(name, reference)
        if own[0].get("group"):
            collector.groups[image] = own[0]["group"]
        yield image, split, own


def plain(title: str) -> str:
    return re.sub(r"[\W_]", "", title.lower())


def _rows(path: Path, columns_of: ColumnsOf, group_by: str | None) -> Iterator[Row]:
    text, further = (
        read_text(path),
        {"split": "split", "set": "split"} | ({plain(group_by): "group"} if group_by else {}),
    )
    try:
        for delimiter in ",;\t|":
            lines = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
            for header in islice(lines, LINES_ABOVE_HEADER):
                if columns := columns_of(header, path):
                    columns |= {further[title]: n for n, title in enumerate(map(plain, header)) if title in further}
                    for cells in lines:
                        if any(cell.strip() for cell in cells) and cells != header and not cells[0].startswith("# "):
                            yield _row(cells, columns, len(header), lines.line_num, path)
                    return
    except csv.Error as error:
        raise BadAnnotation(path, f"It is not valid CSV ({error}). Check its quotes.") from error


def _row(cells: list[str], columns: Columns, width: int, line: int, path: Path) -> Row:
    if any(cell.strip() for cell in cells[width:]):
        raise BadAnnotation(path, f"Line {line} has more cells than the header. Quote the cells that hold a separator.")
    row = {key: cells[place].strip() if place < len(cells) else "" for key, place in columns.items()}
    return row | {"line": str(line)}
