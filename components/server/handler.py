"""From a request's inputs to their outputs."""

import asyncio
import math
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

import numpy as np

from convpipe.components.errors import InputError, Unreadable
from convpipe.components.inference.model import Model
from convpipe.components.ops import images
from convpipe.components.runtime.devices import cores
from convpipe.components.server.batcher import Batcher, BatchItem
from convpipe.components.tasks.base.prediction import Outputs

T = TypeVar("T")
MOST_PIXELS = 2 * images.MAX_PIXELS  # in one request; a small file can hold very many


class RequestHandler:
    """Inputs are decoded before they join a batch, so a bad one fails its own request only."""

    def __init__(self, count_batch: Callable[[int], None]) -> None:
        self._threads = ThreadPoolExecutor(cores())  # also bounds how many large images are in memory
        self._decoding: set[object] = set()
        self._batcher = Batcher(lambda: bool(self._decoding), count_batch)

    async def predict(self, model: Model, inputs: Sequence[bytes | np.ndarray]) -> list[Outputs]:
        token = object()
        self._decoding.add(token)
        futures = await self.off_loop(lambda: self._submit(model, inputs, token))
        return list(await asyncio.gather(*map(asyncio.wrap_future, futures)))

    async def off_loop(self, work: Callable[[], T]) -> T:
        return await asyncio.shield(asyncio.wrap_future(self._threads.submit(work)))

    def close(self) -> None:
        self._threads.shutdown()
        self._batcher.close()

    def _submit(self, model: Model, inputs: Sequence[bytes | np.ndarray], token: object) -> list[Future[Outputs]]:
        items, pixels = [], 0
        try:
            for number, one in enumerate(inputs):
                try:
                    prepared = model.prepare_quickly(one)
                except Unreadable as error:
                    raise InputError(f"Input {number} cannot be read: {error}.") from error
                pixels += math.prod(prepared.size)
                if pixels > MOST_PIXELS:
                    raise InputError(f"The images have more than {MOST_PIXELS:,} pixels together. Send fewer at once.")
                items.append(BatchItem(model, prepared))
        finally:
            self._decoding.discard(token)
        return [self._batcher.submit(item) for item in items]
