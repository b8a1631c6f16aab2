"""Keeping the port of a local worker off the network.

TensorFlow's server has no authentication, and always listens on every interface. So its socket is tied to the loopback
device as soon as it appears.
"""

import os
import socket
import time
from contextlib import suppress
from pathlib import Path

from convpipe.components.terminal import progress


def confine(port: int) -> None:
    """Waits for this process to listen there."""
    try:
        while not _tie_listeners(port):
            time.sleep(0.002)
    except (OSError, AttributeError):  # it takes Linux 5.7, or root
        progress.note(f"port {port} is open to the network while this trains, and takes orders from anyone; block it")


def _tie_listeners(port: int) -> bool:
    found = False
    for link in Path("/proc/self/fd").iterdir():
        with suppress(FileNotFoundError):
            if link.readlink().name.startswith("socket:") and (listener := _listening(int(link.name), port)):
                with listener:
                    listener.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, b"lo")
                found = True
    return found


def _listening(descriptor: int, port: int) -> socket.socket | None:
    with suppress(OSError), socket.socket(fileno=os.dup(descriptor)) as one:  # it may be closed meanwhile
        is_internet = one.family in (socket.AF_INET, socket.AF_INET6)
        if is_internet and one.getsockopt(socket.SOL_SOCKET, socket.SO_ACCEPTCONN) and one.getsockname()[1] == port:
            return socket.socket(fileno=one.detach())
    return None
