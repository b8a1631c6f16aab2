"""Thousands separators in a table. "1,640" alone could be 1640 or 1.64, so its columns are judged together."""

import re
from collections.abc import Sequence
from pathlib import Path

from convpipe.components.data.parsing.text import BadAnnotation

GROUPED = {mark: re.compile(rf"-?[1-9]\d?{re.escape(mark)}\d{{3}}") for mark in ",."}  # no image is 100,000 px wide
BOTH_MARKS = re.compile(r"(-?[1-9]\d?)([,.])(\d{3}(?!\2)[,.]\d+)")
PLAIN_SEPARATOR = re.compile(r"(?<=\d)[\s'\u2019](?=\d{3}(?!\d))")
WHOLE_MARK = re.compile(r"(?<=^\d)[,.\s'\u2019](?=\d{3}(?!\d))")
LEAST_DOUBTFUL = 10  # "12.345" is common as a decimal, and rare as a place in an image


def without_separators(rows: list[dict[str, str]], columns: Sequence[str], path: Path) -> list[dict[str, str]]:
    """`columns` hold places in an image. The image's own size is always whole, so a mark in it is a separator."""
    sizes = ({side: WHOLE_MARK.sub("", row[side]) for side in ("width", "height") if side in row} for row in rows)
    cells = {PLAIN_SEPARATOR.sub("", row[column]) for row in rows for column in columns}
    marks = {found[2] for cell in cells if (found := BOTH_MARKS.fullmatch(cell))}
    marks = marks or {mark for mark in GROUPED if _groups_thousands(mark, cells, path)}

    def plain(cell: str) -> str:
        cell = PLAIN_SEPARATOR.sub("", cell)
        if (found := BOTH_MARKS.fullmatch(cell)) is not None:
            return found[1] + found[3]
        return next((cell.replace(mark, "") for mark in marks if GROUPED[mark].fullmatch(cell)), cell)

    return [row | size | {one: plain(row[one]) for one in columns} for row, size in zip(rows, sizes, strict=True)]


def _groups_thousands(mark: str, cells: set[str], path: Path) -> bool:
    marked, others = sorted(cell for cell in cells if mark in cell), [cell for cell in cells if mark not in cell]
    if not marked or not all(map(GROUPED[mark].fullmatch, marked)):
        return False
    if any(re.search(r"\d[,.]\d", cell) for cell in others):  # the other mark is the decimal one
        return True
    whole = [abs(int(cell)) for cell in others if re.fullmatch(r"-?[1-9]\d{0,9}", cell)]
    if mark == "." and (not whole or max(abs(float(cell)) for cell in marked) >= LEAST_DOUBTFUL):
        return False
    # A program that writes 640 without decimals would write 1.64, not 1.640.
    if whole and max(whole) < 1000 and any(cell.endswith("0") for cell in marked):
        return True
    raise BadAnnotation(
        path,
        f"In {marked[0]!r}, the '{mark}' could be a thousands separator or a decimal mark. "
        "Save the numbers without thousands separators, and with other than three decimals.",
    )
