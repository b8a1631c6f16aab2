"""The table of commands, and how they end."""

import errno
import gc
import os
import sys
from pkgutil import resolve_name
from typing import Annotated

import typer

from convpipe.components.errors import ConvpipeError, InputError
from convpipe.components.tasks import TASKS
from convpipe.components.terminal import progress
from convpipe.components.version import __version__

COMMANDS = (
    *("run", "tune", "init", "convert", "label", "review", "predict", "evaluate", "summary", "inspect", "filter"),
    *("runs", "compare", "push", "schedule", "rollback", "gc", "serve", "export", "compile", "stage", "doctor"),
)

app = typer.Typer(
    help="A folder of labelled images becomes a checked, served model.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for name in COMMANDS:
    app.command()(resolve_name(f"convpipe.pipeline.cli.{name}:{name}"))
for task in TASKS.values():
    for reference in task.commands:
        if isinstance(found := resolve_name(reference), typer.Typer):
            app.add_typer(found, name=reference.partition(":")[2])
        else:
            app.command()(found)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"convpipe {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    pass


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
        if isinstance(error, OSError) and error.errno in (errno.EACCES, errno.EPERM, errno.EROFS) and error.filename:
            progress.say(f"{error.filename}: {error.strerror}. Grant the permission, or choose another place.", "red")
            sys.exit(InputError.exit_status)
        # Beam, TensorFlow and HDF5 each wrap the system's error in one of their own.
        if not any(os.strerror(code) in str(error) for code in (errno.ENOSPC, errno.EDQUOT)):
            raise
        progress.say("The disk is full. Free some space; the same command then goes on where it stopped.", "red")
        sys.exit(1)
