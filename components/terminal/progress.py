"""What a stage tells the person who waits for it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

# Markup is off: class and file names are the user's text.
console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


def printable(text: str) -> str:
    """Control characters in a name are shown, not obeyed."""
    return "".join(c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in text)


def say(text: str, style: str | None = None) -> None:
    console.print(printable(text), style=style)


def note(text: str) -> None:
    """A line under the running stage."""
    say(f"    {text}")


@contextmanager
def bar(title: str, total: int, done: int = 0) -> Iterator[Callable[..., None]]:
    """A progress bar with the time left. Yields `advance(count=1, detail="")`."""
    columns = (
        TextColumn("    {task.description}", markup=False),
        BarColumn(bar_width=24),
        TaskProgressColumn(),
        TimeRemainingColumn(),
        TextColumn("left {task.fields[detail]}", markup=False),
    )
    hidden = not (console.is_terminal or console.is_jupyter)
    with Progress(*columns, console=console, transient=True, disable=hidden, redirect_stdout=False) as progress:
        task = progress.add_task(title, total=total, completed=done, detail="")
        yield lambda count=1, detail="": progress.update(task, advance=count, detail=detail)


def counted(number: int, noun: str) -> str:
    plural = noun + "es" if noun.endswith(("s", "x")) else noun[:-1] + "ies" if noun.endswith("ty") else noun + "s"
    return f"{number:,} {noun if number == 1 else plural}"
