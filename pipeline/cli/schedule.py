import signal
import sys
import time
from datetime import datetime
from pathlib import Path
from typing import Annotated, Literal

import typer

from convpipe.components.terminal.options import SetOption, WorkspaceOption
from convpipe.pipeline.schedule.rounds import Round, log
from convpipe.pipeline.schedule.timetable import Timetable
from convpipe.pipeline.schedule.units import crontab_line, systemd_units
from convpipe.pipeline.workspace import Workspace


def schedule(
    target: Annotated[str, typer.Argument(metavar="CONFIG", help="A YAML config, or data.")],
    every: Annotated[str | None, typer.Option(metavar="TIME", help="Such as 6h. The first round is now.")] = None,
    cron: Annotated[str | None, typer.Option(metavar="EXPR", help="Such as '0 3 * * *', in local time.")] = None,
    once: Annotated[bool, typer.Option("--once", help="One round, now, for another scheduler to call.")] = False,
    keep: Annotated[int, typer.Option(min=2, metavar="N", help="The newest runs and versions to keep.")] = 10,
    settle: Annotated[float, typer.Option(min=0, metavar="SECONDS", help="How long files must be at rest.")] = 10,
    on_push: Annotated[str | None, typer.Option(metavar="COMMAND", help="Run after a push.")] = None,
    on_failure: Annotated[str | None, typer.Option(metavar="COMMAND", help="Run after a failure or a refusal.")] = None,
    form: Annotated[
        Literal["crontab", "systemd"] | None, typer.Option("--print", help="Print it for that scheduler instead.")
    ] = None,
    assignments: SetOption = None,
    workspace: WorkspaceOption = None,
) -> None:
    """Retrain whenever the data or the config has changed, and push what passes the gate."""
    one = Round(target, assignments or [], Workspace.open(workspace), keep, settle, on_push, on_failure)
    timetable = None if once and not form else Timetable.parse(every, cron)
    if timetable:  # a single round reports a bad config through its hook
        config = one.config()
        if form == "crontab":
            print(crontab_line(timetable, _command(one), Path.cwd()))
            return
        if form == "systemd":
            print(systemd_units(timetable, _command(one), Path.cwd(), config.title))
            return
    handlers = {number: signal.signal(number, lambda *_: one.stop.set()) for number in (signal.SIGTERM, signal.SIGINT)}
    try:
        raise typer.Exit(_repeat(one, timetable) if timetable else one.play())
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)


def _repeat(one: Round, timetable: Timetable) -> int:
    due = timetable.first(time.time())
    while not one.stop.is_set():
        if due > time.time():
            log(f"The next round is at {datetime.fromtimestamp(due):%Y-%m-%d %H:%M:%S}.", "dim")
        # In short waits, since a laptop's sleep stops the clock that they count by.
        while due > time.time() and not one.stop.is_set():
            time.sleep(min(0.2, max(0, due - time.time())))
        if not one.stop.is_set():
            one.play()
        due = timetable.after(due, time.time())
    log("Stopped.")
    return 0


def _command(one: Round) -> list[str]:
    options = {
        "workspace": one.workspace.root,
        "keep": one.keep,
        "settle": f"{one.settle:g}",
        "on-push": one.on_push,
        "on-failure": one.on_failure,
    }
    given = [f"--{name}={value}" for name, value in options.items() if value is not None]
    given += [f"--set={assignment}" for assignment in one.assignments]
    return [sys.executable, "-P", "-m", "convpipe", "schedule", "--once", *given, "--", one.target]
