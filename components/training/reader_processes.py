"""A pool of processes that read batches, since threads would wait for each other at Python's lock."""

import os
import signal
import threading
import time
import weakref
from collections import deque
from dataclasses import replace

import cv2
import numpy as np
from loky import BrokenProcessPool, ProcessPoolExecutor

from convpipe.components.errors import ConvpipeError
from convpipe.components.training.batch_reader import BatchReader, BatchRequest
from convpipe.components.training.image_cache import SharedArray
from convpipe.components.transforms.base import View

NO_PIXELS = np.zeros(0)
DIED = "A process of the data loader died, most likely for lack of memory. Set cluster.loaders lower, and run again."
ENVIRONMENT = {
    "CUDA_VISIBLE_DEVICES": "-1",  # an extension's module may import TensorFlow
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
        lent = self.concurrency + 4  # the batches that wait for the training, and those that it has
        shape = self.concurrency + lent, batch_size, *reader.modality.shape
        self._buffers = SharedArray(shape, reader.modality.dtype)
        self._free = deque(range(shape[0]))  # a stack, so that few buffers are ever touched
        self._loans = deque(range(lent))  # not a semaphore, since a finalizer may run while its lock is held
        self._pool = ProcessPoolExecutor(
            processes, initializer=_start, initargs=(reader, self._buffers, os.getpid()), env=ENVIRONMENT
        )

    def read(self, request: BatchRequest) -> tuple[np.ndarray, list[View]]:
        """The views, with their images as one array too. Up to `concurrency` threads may call it at once."""
        number = self._free.pop()
        try:
            views = self._pool.submit(_read, request, number).result()
        except BaseException as error:
            self._free.append(number)
            if isinstance(error, BrokenProcessPool):
                raise ConvpipeError(DIED) from error
            raise
        images = self._taken(number, len(views))
        return images, [replace(view, image=image) for view, image in zip(views, images, strict=True)]

    def _taken(self, number: int, count: int) -> np.ndarray:
        """The buffer itself, until nothing refers to it. A copy costs as much as half of the augmentation."""
        images = np.asarray(self._buffers.values[number, :count].data)  # by this, its slices keep it alive
        try:
            weakref.finalize(images, self._give_back, number, self._loans.pop())
        except IndexError:  # the caller keeps its batches
            images = images.copy()
            self._free.append(number)
        return images

    def _give_back(self, number: int, loan: int) -> None:
        self._free.append(number)
        self._loans.append(loan)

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
