"""When a schedule is due."""

import re
from dataclasses import dataclass
from datetime import datetime
from itertools import islice

from cronsim import CronSim, CronSimError

from convpipe.components.errors import InputError

UNITS = {"s": 1, "m": 60, "min": 60, "h": 3600, "d": 86400, "w": 604800}
NICKNAMES = {"@hourly": "0 * * * *", "@daily": "0 0 * * *", "@weekly": "0 0 * * 0", "@monthly": "0 0 1 * *"}


@dataclass(frozen=True)
class Timetable:
    seconds: float | None
    cron: str | None

    @classmethod
    def parse(cls, every: str | None, cron: str | None) -> "Timetable":
        if (every is None) == (cron is None):
            raise InputError("Give either --every, such as 6h, or --cron, such as '0 3 * * *'.")
        return cls(duration(every), None) if every is not None else cls(None, _checked(str(cron)))

    def first(self, now: float) -> float:
        return now if self.seconds else self.after(now, now)

    def after(self, last: float, now: float) -> float:
        """Times that passed during a long run are not made up for."""
        if self.seconds:
            return last + self.seconds * (max(now - last, 0) // self.seconds + 1)
        # On the night that clocks go back, a local time of the repeated hour has two meanings.
        times = CronSim(str(self.cron), datetime.fromtimestamp(max(last, now)))
        return next(stamp for time in times for fold in (0, 1) if (stamp := time.replace(fold=fold).timestamp()) > now)

    def as_cron(self) -> str:
        forms = {60 * n: f"*/{n} * * * *" for n in range(1, 60) if 60 % n == 0}
        forms |= {3600 * n: f"0 */{n} * * *" for n in range(1, 24) if 24 % n == 0}
        forms |= {UNITS["d"]: NICKNAMES["@daily"], UNITS["w"]: NICKNAMES["@weekly"]}
        if self.cron or self.seconds in forms:
            return self.cron or forms[int(self.seconds or 0)]
        raise InputError("--every: cron can only divide an hour or a day evenly. Use --cron, or --print systemd.")

    def as_plain_cron(self) -> str:
        """For a cluster's scheduler, which knows Sunday only as 0, and neither L nor #."""
        *others, weekdays = self.as_cron().split()
        if re.search("[lw#]", others[2], re.IGNORECASE) or re.search("[l#]", weekdays, re.IGNORECASE):
            raise InputError(f"--cron '{self.cron}': a cluster's scheduler knows no L, W or #. Name the days.")
        if "7" in weekdays or "-sun" in weekdays.lower():
            times = islice(CronSim(f"0 0 * * {weekdays}", datetime.now()), 7)
            weekdays = ",".join(sorted({str(time.isoweekday() % 7) for time in times}))
        return " ".join([*others, weekdays])


def duration(text: str) -> float:
    """Such as 90s, 6h or 1h30m, in seconds."""
    part = r"(\d+(?:\.\d+)?)\s*(min|[smhdw])\s*"
    parts = re.findall(part, text.lower()) if re.fullmatch(rf"\s*({part})+", text.lower()) else []
    seconds = sum(float(number) * UNITS[unit] for number, unit in parts)
    if not 0 < seconds <= 366 * UNITS["d"]:
        raise InputError(f"--every {text}: write a time of up to a year with its unit, such as 30m, 6h or 1d.")
    return seconds


def _checked(cron: str) -> str:
    cron = " ".join(NICKNAMES.get(cron.strip().lower(), cron).split())
    try:
        if len(cron.split()) != 5:
            raise CronSimError("it needs five fields")
        next(CronSim(cron, datetime.now()))
    except (CronSimError, StopIteration) as error:
        raise InputError(
            f"--cron '{cron}': {str(error) or 'it never comes'}. Write minute, hour, day, month and weekday, such as "
            "'0 3 * * *'."
        ) from error
    return cron
