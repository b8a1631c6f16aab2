"""Results on standard output."""

import json
from itertools import zip_longest
from typing import Any

from convpipe.components.terminal.progress import printable


def print_json(value: Any) -> None:
    print(json.dumps(value), flush=True)


def print_facts(facts: dict[str, Any]) -> None:
    shown = {name: value for name, value in facts.items() if value is not None}
    width = max(map(len, shown))
    for name, value in shown.items():
        print(printable(f"{name:<{width}}  {value:.4f}" if isinstance(value, float) else f"{name:<{width}}  {value}"))


def print_rows(rows: list[list[str]]) -> None:
    widths = [min(48, max(map(len, column))) for column in zip_longest(*rows, fillvalue="")]
    for row in rows:
        print(printable("  ".join(map(str.ljust, row, widths)).rstrip()))
