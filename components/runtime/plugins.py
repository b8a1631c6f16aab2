"""What other installed packages add, through the entry points `convpipe.tasks` and `convpipe.readers`."""

from functools import cache
from importlib.metadata import entry_points


@cache
def installed(group: str) -> dict[str, str]:
    return {point.name: point.value for point in entry_points(group=f"convpipe.{group}")}
