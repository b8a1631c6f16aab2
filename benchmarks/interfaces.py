"""The time of one export through the command, Python and the server: for a small photo, a large one and a folder.

python benchmarks/interfaces.py EXPORT PHOTO [--folder N]
"""

import argparse
import http.client
import json
import os
import re
import statistics
import subprocess
import sys
import time
import timeit
from pathlib import Path
from tempfile import TemporaryDirectory

from PIL import Image

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("export")
parser.add_argument("photo")
parser.add_argument("--folder", type=int, default=200)
parser.add_argument("--no-large", action="store_true")
options, figures = parser.parse_args(), {}
COMMAND = [sys.executable, "-m", "convpipe"]


def milliseconds(call):
    """The median, over about a second."""
    call()
    first = timeit.timeit(call, number=1)
    return round(1000 * statistics.median([first, *timeit.repeat(call, number=1, repeat=min(200, int(1 / first)))]), 1)


def command(path):
    """Seconds, and the peak in MB."""
    start = time.monotonic()
    with subprocess.Popen([*COMMAND, "predict", options.export, path, "--json"], stdout=subprocess.PIPE) as process:
        process.stdout.read()
        usage = os.wait4(process.pid, 0)[2]
    return round(time.monotonic() - start, 2), usage.ru_maxrss // 1024


with TemporaryDirectory() as scratch:
    photo, files = Image.open(options.photo).convert("RGB"), {}
    for name, size in {"small": (640, 480), "large": (6000, 4000)}.items():
        if name == "small" or not options.no_large:
            files[name] = Path(scratch, f"{name}.jpg")
            photo.resize(size).save(files[name], quality=90)
    (folder := Path(scratch, "folder")).mkdir()
    for number in range(options.folder):
        (folder / f"{number}.jpg").hardlink_to(files["small"])

    command(files["small"])  # the conversion
    figures["command, s and MB"] = {name: command(path) for name, path in (files | {"folder": folder}).items()}
    with subprocess.Popen(
        [*COMMAND, "serve", options.export, "--port", "0"], stderr=subprocess.PIPE, text=True
    ) as server:
        port = next(found[1] for line in server.stderr if (found := re.search(r":(\d+)/", line)))
        client = http.client.HTTPConnection("127.0.0.1", int(port))

        def ask(path):
            client.request("POST", "/predict", path.read_bytes())
            reply = client.getresponse()
            assert reply.read() and reply.status == 200

        figures["server, ms"] = {name: milliseconds(lambda path=path: ask(path)) for name, path in files.items()}
        server.terminate()

    import convpipe

    model = convpipe.load(options.export)
    figures["Python, ms"] = {name: milliseconds(lambda path=path: model.predict(path)) for name, path in files.items()}
print(json.dumps(figures))
