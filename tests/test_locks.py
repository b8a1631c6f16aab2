import errno
import fcntl
import subprocess
import sys
from pathlib import Path

import pytest
from filelock import Timeout

from convpipe.components import locks

HOLDER = """
import socket, time
from pathlib import Path
socket.gethostname = lambda: "another-node"
from convpipe.components import locks
locks.LEASE_SECONDS, locks._has_flock = 2.0, lambda folder: False
with locks.file_lock(Path("shared/.lock")):
    print(flush=True)
    time.sleep(60)
"""


def test_without_flock_a_live_holder_keeps_its_lock_and_a_dead_one_on_another_node_loses_it(monkeypatch):
    def unsupported(*_):
        raise OSError(errno.ENOSYS, "Function not implemented")

    monkeypatch.setattr(fcntl, "flock", unsupported)
    monkeypatch.setattr(locks, "LEASE_SECONDS", 2.0)
    with subprocess.Popen([sys.executable, "-c", HOLDER], stdout=subprocess.PIPE) as holder:
        holder.stdout.readline()
        try:
            with pytest.raises(Timeout), locks.file_lock(Path("shared/.lock"), waits=False):
                pass
        finally:
            holder.kill()
    with locks.file_lock(Path("shared/.lock")).acquire(timeout=20):
        assert Path("shared/.lock").exists()
