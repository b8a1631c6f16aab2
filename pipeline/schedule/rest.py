"""Waiting until nobody is writing to the data."""

import threading
import time
from contextlib import suppress
from pathlib import Path

from components import progress
from components.data.archives import is_archive
from components.data.source import SCHEMES, Source

PATIENCE = 3600  # seconds; a camera that never pauses must not put training off for ever


def wait_for_rest(target: str, seconds: float, stop: threading.Event) -> None:
    """Until no file has changed for so long."""
    if target.startswith(SCHEMES) or not Path(target).exists():
        return
    give_up, state = time.monotonic() + PATIENCE, _state(target)
    # The ctime, since a copy may be given the old mtime of its original.
    if time.time() - max((changed for *_, changed in state), default=0) >= seconds:
        return
    progress.say(f"Files have just changed. Waiting until they have been at rest for {seconds:g} s.")
    while not stop.wait(seconds) and time.monotonic() < give_up:
        state, before = _state(target), state
        if state == before:
            return


def _state(target: str) -> set[tuple[str, int, float]]:
    source, state = Source(target), set()
    for name in [target] if is_archive(target) else source.files:
        with suppress(FileNotFoundError):  # it is being renamed
            status = (source.root / name).stat()
            state.add((name, status.st_size, status.st_ctime))
    return state
