"""The table of commands, and how they end."""

import errno
import gc
import os
import sys
from pkgutil import resolve_name

import typer

from components import progress
from components.errors import ConvpipeError
from pipeline.cli.faces import faces

COMMANDS = (
    *("run", "init", "predict", "evaluate", "score", "summary", "inspect", "stylize", "filter"),
    *("runs", "compare", "schedule", "rollback", "gc", "serve", "export", "compile", "stage"),
)

app = typer.Typer(
    help="A folder of labelled images becomes a checked, served model.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for name in COMMANDS:
    app.command()(resolve_name(f"pipeline.cli.{name}:{name}"))
app.add_typer(faces, name="faces")


def command() -> None:
    """`main`, as a process of its own. TensorFlow has a million objects, which the collector need not keep walking."""
    gc.set_threshold(30_000)
    try:
        main()
    finally:
        gc.freeze()


def main(arguments: list[str] | None = None) -> None:
    try:
        app(arguments, prog_name="convpipe")
    except ConvpipeError as error:
        progress.say(str(error), "red")
        sys.exit(error.exit_status)
    except Exception as error:
        # Beam, TensorFlow and HDF5 each wrap the system's error in one of their own.
        if not any(os.strerror(code) in str(error) for code in (errno.ENOSPC, errno.EDQUOT)):
            raise
        progress.say("The disk is full. Free some space; the same command then goes on where it stopped.", "red")
        sys.exit(1)
