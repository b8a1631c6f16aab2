"""Tables that name images, however they were saved: CSV, a plain list, JSON records or Parquet."""

import csv
import io
import posixpath
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from itertools import islice
from pathlib import Path

from convpipe.components.data.parsing.finder import finder_of
from convpipe.components.data.parsing.records import RECORD_SUFFIXES, record_lines
from convpipe.components.data.parsing.text import BadAnnotation, read_text
from convpipe.components.data.source import Source, is_image, split_named

TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".lst", *RECORD_SUFFIXES)
FILE_TITLES = (
    *("filename", "file", "filepath", "imagepath", "path", "image", "imagename", "imagefile", "imageid", "img"),
    *("fname", "imgname", "imgpath", "id"),
)
LINES_ABOVE_HEADER = 20
SAMPLED = 50
# These name images and are no labels. A competition's sample submission has the labels' columns, with dummy values.
PAPERS = re.compile(r"submission|imagesets/|(readme|licen[cs]e|credit|attribution|sha\d|md5|checksum)[^/]*\.txt$")
FORMULA = re.compile(r"^'(?=[=+\-@])")  # how a cell that would be a formula is kept as text
Lines = list[tuple[int, list[str]]]  # rows of cells, with their numbers


@dataclass(frozen=True)
class Table:
    name: str
    path: Path
    header: list[str]  # empty texts, if it has none
    lines: Lines
    file: int  # the column that names the images

    @cached_property
    def titles(self) -> list[str]:
        return [plain(title) for title in self.header]

    @property
    def has_header(self) -> bool:
        return any(self.header)

    def column(self, place: int) -> list[str]:
        return [cells[place] if place < len(cells) else "" for _, cells in self.lines]

    def titled(self, *titles: str) -> int | None:
        """The column that has the first of these titles that any has."""
        return next((self.titles.index(title) for title in titles if title in self.titles), None)

    def rows(self, columns: Mapping[str, int]) -> list[dict[str, str]]:
        """Those cells by these keys, with "file" and "line"."""
        for line, cells in self.lines:
            if any(cells[len(self.header) :]):
                cause = f"Line {line} has more cells than the header. Quote the cells that hold a separator."
                raise BadAnnotation(self.path, cause)
        cells_by_key = {key: self.column(place) for key, place in {"file": self.file, **columns}.items()}
        cells_by_key["line"] = [str(line) for line, _ in self.lines]
        return [dict(zip(cells_by_key, cells, strict=True)) for cells in zip(*cells_by_key.values(), strict=True)]


@lru_cache(1)
def tables_of(source: Source) -> list[Table]:
    names = [name for name in source.candidates(*TABLE_SUFFIXES) if source.file or not PAPERS.search(name.lower())]
    found = (_table(source, name) for name in names if source.images and not source.is_sidecar(name))
    return [table for table in found if table and table.lines]


def plain(title: str) -> str:
    return re.sub(r"[\W_]", "", title.lower())


def _table(source: Source, name: str) -> Table | None:
    path, suffix = source.root / name, Path(name).suffix.lower()
    if suffix in RECORD_SUFFIXES:
        return _laid_out(source, name, record_lines(source, name))
    # Its start must show that it is a table of images. Any other file may be in any encoding.
    head = source.head(name).decode("utf-8-sig", "replace").replace("\ufffd", "")
    for delimiter in ",;\t| ":
        sample: Lines = []
        with suppress(csv.Error):  # the start may end inside a quoted cell
            sample += islice(_lines(head, delimiter), LINES_ABOVE_HEADER + SAMPLED)
        if _layout(source, name, sample):
            try:
                return _laid_out(source, name, list(_lines(read_text(path), delimiter)))
            except csv.Error as error:
                raise BadAnnotation(path, f"It is not valid CSV ({error}). Check its quotes.") from error
    return None


def _lines(text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    for row in reader:
        cells = [FORMULA.sub("", cell.strip()) for cell in row]
        if delimiter == " ":
            cells = _around_the_file(list(filter(None, cells)))
        if any(cell.strip(",;") for cell in cells) and not (
            row[0].startswith("# ") or (cells[0] == "#" and delimiter == " ")
        ):
            yield reader.line_num, cells


def _around_the_file(words: list[str]) -> list[str]:
    """A file's name and a class's may both hold spaces."""
    end = next((place for place, word in enumerate(words, start=1) if is_image(word)), 0)
    rest = words[end:]
    is_name = end and not any(word[0].isdigit() or split_named(word) for word in rest)
    return [" ".join(words[:end]), *([" ".join(rest)] if is_name and rest else rest)] if end else words


def _laid_out(source: Source, name: str, lines: Lines) -> Table | None:
    if (layout := _layout(source, name, lines[: LINES_ABOVE_HEADER + SAMPLED])) is None:
        return None
    header, start, file = layout
    table = Table(name, source.root / name, header, [line for line in lines[start:] if line[1] != header], file)
    if table.titles[file] in FILE_TITLES[:-1] or any(map(is_image, table.column(file)[:SAMPLED])):
        return table
    # Numbers in any table would match images called 1.jpg and 2.jpg, so they must match most of a folder.
    found = {image for cell in set(table.column(file)) for image in finder_of(source).find(cell, name)[:1]}
    folders = set(map(posixpath.dirname, found))
    return (
        table
        if 2 * len(found) >= sum(posixpath.dirname(one) in folders for one in source.images)
        or table.titled("label", "class") is not None
        else None
    )


def _layout(source: Source, name: str, lines: Lines) -> tuple[list[str], int, int] | None:
    """The header, the place of the first row, and the column of the images: by its title, or else by what it holds."""
    finder = finder_of(source)

    def share(rows: Lines, place: int) -> float:
        cells = [row[place] for _, row in rows if place < len(row) and len(row) > 1 and row[place]]
        return sum(bool(finder.find(cell, name)) for cell in cells) / max(len(rows), 1)

    for start, (_, header) in enumerate(lines[:LINES_ABOVE_HEADER], start=1):
        titles = list(map(plain, header))
        places = [titles.index(title) for title in FILE_TITLES if title in titles]
        if places and sum(map(bool, header)) > 1 and all(len(row) > 1 for _, row in lines[start : start + 1]):
            return header, start, max(places, key=lambda place: share(lines[start:], place) > 0.5)
    width = Counter(len(row) for _, row in lines).most_common(1)[0][0] if lines else 0
    rows = [line for line in lines if len(line[1]) >= width and sum(map(bool, line[1])) > 1]
    if width < 2 or not rows:
        return None
    has_suffix = [any(is_image(row[place]) for _, row in rows) for place in range(min(width, LINES_ABOVE_HEADER))]
    file = has_suffix.index(True) if any(has_suffix) else max(range(len(has_suffix)), key=partial(share, rows))
    if share(rows, file) < 0.5:
        return None
    first = next(line for line in rows if is_image(line[1][file]) or finder.find(line[1][file], name))
    above = [line for line in rows[: rows.index(first)] if not any(map(str.isdigit, line[1][file]))]
    if above and not name.lower().endswith((".txt", ".lst")):
        return above[-1][1], lines.index(above[-1]) + 1, file
    return [""] * max(len(row) for _, row in lines[lines.index(first) :]), lines.index(first), file
