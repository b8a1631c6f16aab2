"""What several commands take and print."""

import json
from itertools import zip_longest
from pathlib import Path
from typing import Annotated, Any

import typer

from components.progress import printable

ModelArgument = Annotated[Path, typer.Argument(metavar="MODEL", help="An export, or a serving folder.")]
DataArgument = Annotated[str, typer.Argument(metavar="DATA", help="A folder, a file, sample:NAME or tfds:NAME.")]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON, and nothing else, on standard output.")]
SetOption = Annotated[list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Such as train.epochs=10.")]
WorkspaceOption = Annotated[
    Path | None, typer.Option(metavar="DIR", help="Default: $CONVPIPE_WORKSPACE, or ./convpipe-workspace.")
]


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
