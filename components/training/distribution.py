"""The workers of one training, and the collectives between them. With one process they do nothing."""

import io
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import tensorflow as tf


@dataclass(frozen=True)
class DistributionContext:
    """Every worker must make the same calls in the same order."""

    strategy: tf.distribute.Strategy
    rank: int = 0
    size: int = 1

    @property
    def is_chief(self) -> bool:
        return self.rank == 0

    @property
    def share(self) -> slice:
        """This worker's part of a list."""
        return slice(self.rank, None, self.size)

    @property
    def local_replicas(self) -> int:
        return int(self.strategy.num_replicas_in_sync) // self.size

    def gather(self, arrays: Sequence[np.ndarray]) -> list[list[np.ndarray]]:
        """Each worker's arrays, by rank."""
        if self.size == 1:
            return [list(arrays)]
        np.savez(stream := io.BytesIO(), *arrays, allow_pickle=False)
        # Whole words, since collectives have no bytes; the first says how many bytes follow.
        words = np.append(
            np.int64(stream.tell()), np.frombuffer(stream.getvalue() + bytes(-stream.tell() % 8), np.int64)
        )
        replicas = iter([words, *[np.zeros(1, np.int64)] * (self.local_replicas - 1)])
        own = self.strategy.experimental_distribute_values_from_function(lambda _: tf.constant(next(replicas)))
        everything, parts = self.strategy.gather(own, axis=0).numpy(), []
        while len(everything):
            length, count = int(everything[0]), -(-int(everything[0]) // 8)
            if length:
                with np.load(io.BytesIO(everything[1 : 1 + count].tobytes()[:length])) as stored:
                    parts.append([stored[name] for name in stored.files])
            everything = everything[1 + count :]
        return parts

    def broadcast(self, arrays: Sequence[np.ndarray]) -> list[np.ndarray]:
        return self.gather(arrays if self.is_chief else [])[0]

    def broadcast_value(self, value: float) -> float:
        """Every worker gets the chief's value."""
        return float(self.broadcast([np.array(value)])[0])

    def barrier(self) -> None:
        """Wait until every worker has come this far."""
        self.gather([])

    def gather_rows(self, arrays: Sequence[np.ndarray]) -> list[np.ndarray]:
        """The rows that the workers have for their shares, in the order of the whole list. An empty share has none."""
        shares = [share for share in self.gather(arrays) if share]
        order = np.argsort(
            np.concatenate([np.arange(len(share[0])) * self.size + rank for rank, share in enumerate(shares)])
        )
        return [np.concatenate(parts)[order] for parts in zip(*shares, strict=True)]
