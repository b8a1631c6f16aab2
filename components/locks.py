"""Locks between processes, which may be on several machines."""

import errno
import fcntl
from functools import cache
from pathlib import Path
from tempfile import TemporaryFile

from filelock import BaseFileLock, FileLock, SoftFileLease

LEASE_SECONDS = 120.0


def file_lock(path: Path, waits: bool = True) -> BaseFileLock:
    """Unless it `waits`, taking it raises filelock's Timeout while a live process holds it.

    The system frees a killed process's `flock`. Where there is none, the lock is a lease that its holder keeps
    renewing, and only watching it for a while tells whether the holder is alive.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    if _has_flock(path.parent.resolve()):
        return FileLock(path, blocking=waits)
    return SoftFileLease(path, lease_duration=LEASE_SECONDS, timeout=-1 if waits else 1.5 * LEASE_SECONDS)


@cache
def _has_flock(folder: Path) -> bool:
    try:
        with TemporaryFile(dir=folder) as probe:
            fcntl.flock(probe, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:  # any other cause is for the lock itself to report
        return error.errno not in (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP)
    return True
