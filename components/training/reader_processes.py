"""A pool of processes that read batches, since threads would wait for each other at Python's lock."""

import os
import signal
import threading
import time
from dataclasses import replace
from queue import SimpleQueue

import cv2
import numpy as np
from loky import BrokenProcessPool, ProcessPoolExecutor

from convpipe.components.errors import ConvpipeError
from convpipe.components.training.batch_reader import BatchReader, BatchRequest
from convpipe.components.training.image_cache import SharedArray
from convpipe.components.transforms.base import View

NO_PIXELS = np.zeros(0)
ENVIRONMENT = {
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "LOKY_MAX_MEMORY_LEAK_SIZE": "1e15",  # loky would take the shared cache for a leak, and restart the process
    # glibc would hand each image's memory back to the system, and fault it in again for the next.
    "MALLOC_MMAP_THRESHOLD_": str(2**25),
    "MALLOC_TRIM_THRESHOLD_": str(2**28),
}

_reader: BatchReader
_buffers: SharedArray


class ReaderProcesses:
    """Pixels come back through shared memory. Unlike multiprocessing, loky does not run the user's script again."""

    def __init__(self, reader: BatchReader, processes: int, batch_size: int) -> None:
        self.concurrency = processes + 2  # so that a process finds its next batch waiting
        self._buffers = SharedArray((self.concurrency, batch_size, *reader.modality.shape), reader.modality.dtype)
        self._free = SimpleQueue[int]()
        for number in range(self.concurrency):
            self._free.put(number)
        self._pool = ProcessPoolExecutor(
            processes, initializer=_start, initargs=(reader, self._buffers, os.getpid()), env=ENVIRONMENT
        )

    def read(self, request: BatchRequest) -> tuple[np.ndarray, list[View]]:
        """The views, with their images as one array too. Several threads may call it at once."""
        number = self._free.get()
        try:
            views = self._pool.submit(_read, request, number).result()
            images = self._buffers.values[number, : len(views)].copy()
        except BrokenProcessPool as error:
            raise ConvpipeError(
                "A process of the data loader died, most likely for lack of memory. Set cluster.loaders lower; "
                "the same command then resumes."
            ) from error
        finally:
            self._free.put(number)
        return images, [replace(view, image=image) for view, image in zip(views, images, strict=True)]

    def close(self) -> None:
        self._pool.shutdown()


def _start(reader: BatchReader, buffers: SharedArray, parent: int) -> None:
    global _reader, _buffers
    _reader, _buffers = reader, buffers
    cv2.setNumThreads(0)
    for stop in (signal.SIGINT, signal.SIGTERM):  # these reach the whole group, and the training still has to save
        signal.signal(stop, signal.SIG_IGN)
    threading.Thread(target=_end_with, args=(parent,), daemon=True).start()


def _end_with(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(1)
    os._exit(1)


def _read(request: BatchRequest, number: int) -> list[View]:
    views = _reader.views(request)
    np.stack([view.image for view in views], out=_buffers.values[number, : len(views)])
    return [replace(view, image=NO_PIXELS) for view in views]
