"""Answering many requests in few calls of the network."""

import queue
import threading
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field

import numpy as np

from components.serving.model import Model
from components.tasks.method import rows
from components.tasks.task import Answer

PATIENCE = 0.05  # the most seconds that a batch waits for inputs that are still being decoded


@dataclass(frozen=True)
class Work:
    model: Model
    canvas: np.ndarray  # [1, ...]
    size: tuple[int, int]
    answer: Future[Answer] = field(default_factory=Future)


class Batcher:
    """One thread takes all that has queued up. It never waits for a request that has not arrived."""

    def __init__(self, is_more_coming: Callable[[], bool], count_batch: Callable[[int], None]) -> None:
        self._queue: queue.SimpleQueue[Work | None] = queue.SimpleQueue()
        self._is_more_coming, self._count_batch = is_more_coming, count_batch
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    def submit(self, work: Work) -> Future[Answer]:
        self._queue.put(work)
        return work.answer

    def close(self) -> None:
        self._queue.put(None)
        self._thread.join()

    def _serve(self) -> None:
        while first := self._queue.get():
            waiting = self._gather(first)
            for model in dict.fromkeys(work.model for work in waiting):
                self._answer(model, [work for work in waiting if work.model is model])

    def _gather(self, first: Work) -> list[Work]:
        waiting = [first]
        while len(waiting) < first.model.kind.batch_size:
            try:
                work = self._queue.get(self._is_more_coming(), PATIENCE)
            except queue.Empty:
                break
            if work is None:
                self._queue.put(None)
                break
            waiting.append(work)
        return [work for work in waiting if work.answer.set_running_or_notify_cancel()]

    def _answer(self, model: Model, batch: list[Work]) -> None:
        self._count_batch(len(batch))
        try:
            canvases, sizes = np.concatenate([work.canvas for work in batch]), [work.size for work in batch]
            answers = rows(model.graph.answer(canvases, np.array(sizes, np.int32)))
        except Exception as error:  # its requests fail, and the server goes on
            for work in batch:
                work.answer.set_exception(error)
            return
        for work, answer in zip(batch, answers, strict=True):
            work.answer.set_result(answer)
