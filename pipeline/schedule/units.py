"""A schedule for the system's own scheduler."""

import re
import shlex
from collections.abc import Iterable, Sequence
from datetime import datetime
from pathlib import Path

from cronsim import CronSim

from convpipe.components.errors import InputError
from convpipe.pipeline.schedule.timetable import Timetable

WEEKDAYS = ("Sun", "Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
SYSTEMD = """\
# Save as ~/.config/systemd/user/{unit}.service
[Unit]
Description=convpipe: retrain if the data changed

[Service]
Type=oneshot
WorkingDirectory={folder}
ExecStart={command}

# Save as ~/.config/systemd/user/{unit}.timer, then: systemctl --user enable --now {unit}.timer
[Unit]
Description=convpipe: retrain if the data changed

[Timer]
{times}

[Install]
WantedBy=timers.target"""


def crontab_line(timetable: Timetable, command: Sequence[str], folder: Path) -> str:
    _refuse_line_breaks([*command, str(folder)])
    _refuse_extensions(timetable)
    # Cron turns "%" into a line break, and "\%" back into "%"; a backslash of the user's must not touch one.
    text = f"cd {shlex.quote(str(folder))} && {shlex.join(command)}".replace("\\%", "\\''%").replace("%", r"\%")
    return f"{timetable.as_cron()} {text}"


def systemd_units(timetable: Timetable, command: Sequence[str], folder: Path, name: str) -> str:
    _refuse_line_breaks([*command, str(folder)])
    _refuse_extensions(timetable)
    words = (re.sub(r'[\\"]', r"\\\g<0>", word).replace("%", "%%").replace("$", "$$") for word in command)
    if timetable.cron:
        times = [*(f"OnCalendar={one}" for one in _calendars(timetable.cron)), "Persistent=true"]
    else:
        times = ["OnActiveSec=0", f"OnUnitActiveSec={timetable.seconds:.0f}s"]
    return SYSTEMD.format(
        unit="convpipe-" + re.sub(r"[^A-Za-z0-9_-]+", "-", name),
        folder=str(folder).replace("%", "%%").rstrip("/") + "/",
        command=" ".join(f'"{word}"' for word in words),
        times="\n".join(times),
    )


def _calendars(cron: str) -> list[str]:
    parts = CronSim(cron, datetime.now())
    time = f"{_listed(parts.hours, 24)}:{_listed(parts.minutes, 60)}:00"
    months, days = _listed(parts.months, 12), _listed(parts.days, 31)
    names = list(dict.fromkeys(WEEKDAYS[day] for day in range(8) if day in parts.weekdays))
    weekdays = "" if len(names) == 7 else ",".join(names) + " "
    if parts.day_and:
        return [f"{weekdays}*-{months}-{days} {time}"]
    return [f"*-{months}-{days} {time}", f"{weekdays}*-{months}-* {time}"]  # cron takes either, systemd both


def _listed(values: Iterable[int], every: int) -> str:
    numbers = sorted(values)
    return "*" if len(numbers) == every else ",".join(f"{number:02}" for number in numbers)


def _refuse_line_breaks(words: Iterable[str]) -> None:
    if not all(word.isprintable() for word in words):
        raise InputError("--print: a path or a command has a line break or a control character. Put it in a script.")


def _refuse_extensions(timetable: Timetable) -> None:
    if re.search(r"(?<![A-Z])L|#", (timetable.cron or "").upper()):
        raise InputError("--print: L and # in --cron work only in the foreground. Name the days themselves.")
