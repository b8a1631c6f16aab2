"""Keeping the inputs that the model was least sure of, to be labelled."""

import re
import threading
from bisect import insort
from pathlib import Path

from convpipe.components.data.examples import content_id
from convpipe.components.files import replacing, require_writable

LEAST_UNCERTAINTY = 0.2
BLOCK = 4096  # what the smallest file takes on a disk
NAME = re.compile(r"unsure-[01]\.\d{4}-[0-9a-f]{32}\.\w+")


class UnsureInputs:
    """When the folder is full, the surest input makes room. Files of other names are left alone."""

    def __init__(self, folder: Path, most_bytes: int) -> None:
        require_writable(folder)
        self.folder, self.most_bytes, self._lock = folder, most_bytes, threading.Lock()
        own = (path for path in folder.iterdir() if NAME.fullmatch(path.name))
        self._kept = sorted((path.name, max(path.stat().st_size, BLOCK)) for path in own)  # the surest first

    def offer(self, data: bytes, suffix: str, uncertainty: float) -> None:
        if not uncertainty >= LEAST_UNCERTAINTY:
            return
        content = content_id(data)
        entry = f"unsure-{min(uncertainty, 1):.4f}-{content}{suffix}", max(len(data), BLOCK)
        with self._lock:
            less_sure = sum(size for name, size in self._kept if name > entry[0])
            if less_sure + entry[1] > self.most_bytes or any(content in name for name, _ in self._kept):
                return
            excess = sum(size for _, size in self._kept) + entry[1] - self.most_bytes
            while excess > 0:
                name, size = self._kept.pop(0)
                (self.folder / name).unlink(missing_ok=True)
                excess -= size
            with replacing(self.folder / entry[0], private=True) as stream:
                stream.write(data)
            insort(self._kept, entry)
