"""Dynamic batching: many requests in few calls of the network."""

import queue
import threading
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field

from convpipe.components.inference.model import Model
from convpipe.components.inference.predictor import Prepared
from convpipe.components.tasks.base.prediction import Outputs

PATIENCE = 0.05  # the most seconds that a batch waits for inputs that are still being decoded


@dataclass(frozen=True)
class BatchItem:
    model: Model
    prepared: Prepared
    outputs: Future[Outputs] = field(default_factory=Future)


class Batcher:
    """One thread takes all that has queued up. It never waits for a request that has not arrived."""

    def __init__(self, is_more_coming: Callable[[], bool], count_batch: Callable[[int], None]) -> None:
        self._queue: queue.SimpleQueue[BatchItem | None] = queue.SimpleQueue()
        self._is_more_coming, self._count_batch = is_more_coming, count_batch
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    def submit(self, item: BatchItem) -> Future[Outputs]:
        self._queue.put(item)
        return item.outputs

    def close(self) -> None:
        self._queue.put(None)
        self._thread.join()

    def _serve(self) -> None:
        while first := self._queue.get():
            waiting = self._gather(first)
            for model in dict.fromkeys(item.model for item in waiting):
                self._run(model, [item for item in waiting if item.model is model])

    def _gather(self, first: BatchItem) -> list[BatchItem]:
        waiting = [first]
        while len(waiting) < first.model.modality.batch_size:
            try:
                item = self._queue.get(self._is_more_coming(), PATIENCE)
            except queue.Empty:
                break
            if item is None:
                self._queue.put(None)
                break
            waiting.append(item)
        return [item for item in waiting if item.outputs.set_running_or_notify_cancel()]

    def _run(self, model: Model, batch: list[BatchItem]) -> None:
        self._count_batch(len(batch))
        try:
            rows = model.run_batch([item.prepared for item in batch])
        except Exception as error:  # its requests fail, and the server goes on
            for item in batch:
                item.outputs.set_exception(error)
            return
        for item, row in zip(batch, rows, strict=True):
            item.outputs.set_result(row)
