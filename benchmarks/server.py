"""`convpipe serve` under 16 clients, against the SavedModel called directly in batches.

python benchmarks/server.py EXPORT IMAGES [SECONDS]
"""

import asyncio
import base64
import json
import re
import subprocess
import sys
import time
from itertools import cycle
from pathlib import Path

import convpipe

CLIENTS = 16


def directly(export, files, seconds):
    signature = convpipe.load(export, "tensorflow").graph.signatures["serving_default"]
    import tensorflow as tf

    rates = []
    for size in (8, CLIENTS):
        batches = cycle([tf.constant(files[start : start + size]) for start in range(0, len(files) - size + 1, size)])
        signature(image_bytes=next(batches))
        start, count = time.monotonic(), 0
        while time.monotonic() - start < seconds / 2:
            signature(image_bytes=next(batches))
            count += size
        rates.append(count / (time.monotonic() - start))
    return max(rates)


async def through_the_server(port, name, files, seconds):
    """Bare sockets, since the clients share the server's cores."""
    bodies = [json.dumps({"instances": [{"b64": base64.b64encode(data).decode()}]}).encode() for data in files]
    head = f"POST /v1/models/{name}:predict HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n".encode()
    requests, start = cycle([head % len(body) + body for body in bodies]), time.monotonic()

    async def client():
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        count = 0
        while time.monotonic() - start < seconds:
            writer.write(next(requests))
            headers = await reader.readuntil(b"\r\n\r\n")
            assert headers.startswith(b"HTTP/1.1 200")
            await reader.readexactly(int(re.search(rb"content-length: (\d+)", headers)[1]))
            count += 1
        writer.close()
        return count

    return sum(await asyncio.gather(*(client() for _ in range(CLIENTS)))) / (time.monotonic() - start)


def main(export, images, seconds=20):
    files = [path.read_bytes() for path in sorted(Path(images).rglob("*.jpg"))[:128]]
    command = [sys.executable, "-m", "convpipe", "serve", export, "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            port = int(re.search(r":(\d+)/$", server.stderr.readline())[1])
            served = asyncio.run(through_the_server(port, Path(export).name, files, float(seconds)))
        finally:
            server.terminate()
    direct = directly(export, files, float(seconds))
    print(f"images a second: {served:.1f} served, {direct:.1f} directly; ratio {served / direct:.2f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
