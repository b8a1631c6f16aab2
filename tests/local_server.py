"""A server in a thread of the tests' process, on a free port of the loopback interface."""

import socket
import threading
import time
from contextlib import contextmanager

import uvicorn

from convpipe.components.server.app import Server


@contextmanager
def serving(folder, most_bytes=2**20, engine=None):
    listener = socket.create_server(("127.0.0.1", 0))
    server = uvicorn.Server(uvicorn.Config(Server(folder, most_bytes, engine=engine).app(), log_config=None, ws="none"))
    thread = threading.Thread(target=server.run, args=[[listener]])
    thread.start()
    try:
        yield f"http://127.0.0.1:{listener.getsockname()[1]}"
    finally:
        server.should_exit = True
        thread.join()


def until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]
