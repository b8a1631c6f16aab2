"""Hashes of files, remembered for as long as a file is unchanged."""

import errno
import math
import os
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from convpipe.components.data.examples import content_id, file_id
from convpipe.components.files import read_cache, write_json
from convpipe.components.runtime.devices import cores

# A file that was changed this recently could change again within the same tick of a coarse clock.
SETTLED_NANOSECONDS = 2 * 10**9
Memory = dict[str, tuple[str, str]]  # name -> (what stat said, content id)


def hash_files(
    root: Path, names: Sequence[str], memory_folder: Path, most_bytes: float = math.inf
) -> dict[str, str | OSError]:
    """The content id of each file, or why it has none. A file is read again only if `stat` shows a change."""
    memory = memory_file(root, memory_folder)
    known = read_cache(memory, Memory) or {}
    settled: Memory = {}

    def identify(name: str) -> str | OSError:
        try:
            now, status = time.time_ns(), os.stat(f"{root}/{name}".rstrip("/"))  # noqa: PTH116 (pathlib takes 5x as long)
            if status.st_size > most_bytes:
                return OSError(errno.EFBIG, os.strerror(errno.EFBIG))
            stamp = f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}:{status.st_ino}"
            content = known[name][1] if name in known and known[name][0] == stamp else file_id(root / name)
        except OSError as error:
            return error
        if now - status.st_ctime_ns > SETTLED_NANOSECONDS:
            settled[name] = stamp, content
        return content

    # Threads pay for reading and hashing, but only slow down the `stat` calls of files that are known.
    new = [name for name in names if name not in known]
    with ThreadPoolExecutor(workers := cores()) as pool:
        parts = pool.map(lambda part: {name: identify(name) for name in new[part::workers]}, range(workers))
        found = {name: content for part in parts for name, content in part.items()}
    found |= {name: identify(name) for name in names if name in known}
    if settled != known:
        write_json(memory, settled, Memory)
    return found


def memory_file(root: Path, memory_folder: Path) -> Path:
    return memory_folder / f"{content_id(os.fsencode(root))}.json.gz"
