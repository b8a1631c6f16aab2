"""Waiting until nobody is writing to the data."""

import math
import threading
import time
from contextlib import suppress
from pathlib import Path

from convpipe.components.data.source import SCHEMES, Source
from convpipe.components.data.storage.archives import is_archive
from convpipe.components.terminal import progress

PATIENCE = 3600  # seconds; a camera that never pauses must not put training off for ever


def wait_until_settled(target: str, seconds: float, stop: threading.Event) -> None:
    """Wait until no file has changed for so many seconds."""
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


def last_change(target: str) -> float:
    """When a file of the data was last written, added or removed. Infinite, if that cannot be told."""
    if not Path(target).exists():
        return math.inf
    state, root = _state(target), Source(target).root
    folders = set() if is_archive(target) else {root / folder for name, *_ in state for folder in Path(name).parents}
    return max([*(changed for *_, changed in state), *(folder.stat().st_ctime for folder in folders)], default=math.inf)
