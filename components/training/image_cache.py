"""Decoded and resized inputs, in memory that the data loader's processes share."""

import math
import mmap
import os
import weakref
from multiprocessing.reduction import DupFd
from tempfile import TemporaryFile
from typing import Any

import numpy as np


class SharedArray:
    """An array of zeros that a process can be given as it starts. Only the pages that are written take memory."""

    def __init__(self, shape: tuple[int, ...], dtype: Any, inherited: Any = None) -> None:
        # Not in /dev/shm, which has 64 MB in a container. Without a name, nothing is left behind by a kill.
        if inherited:
            self._file = os.fdopen(inherited.detach(), "r+b")
        else:
            self._file = os.fdopen(os.memfd_create("cache"), "r+b") if hasattr(os, "memfd_create") else TemporaryFile()  # noqa: SIM115
            self._file.truncate(max(1, math.prod(shape) * np.dtype(dtype).itemsize))
        weakref.finalize(self, self._file.close)
        self.values: np.ndarray = np.ndarray(shape, dtype, mmap.mmap(self._file.fileno(), 0))

    def __reduce__(self) -> tuple[Any, ...]:
        return SharedArray, (self.values.shape, self.values.dtype, DupFd(self._file.fileno()))


class ImageCache:
    """Each slot holds one input of up to `shape`. Two processes may fill a slot at once, since they write the same."""

    def __init__(self, slots: int, shape: tuple[int, ...], dtype: Any) -> None:
        self._values = SharedArray((slots, math.prod(shape)), dtype)
        self._shapes = SharedArray((slots, len(shape)), np.int32)

    def get(self, slot: int) -> np.ndarray | None:
        shape = self._shapes.values[slot].tolist()
        return self._values.values[slot, : math.prod(shape)].reshape(shape) if all(shape) else None

    def put(self, slot: int, values: np.ndarray) -> None:
        self._values.values[slot, : values.size] = values.ravel()
        self._shapes.values[slot] = values.shape  # last, since it marks the slot as filled
