"""Answers for decoded inputs, from a serving graph in memory or a loaded export."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any

import numpy as np
import tensorflow as tf

from components import progress
from components.data.examples import Example
from components.data.packs import Packs
from components.inputs.kind import Kind
from components.tasks.method import Method, rows
from components.tasks.task import Answer

Size = tuple[int, int]  # the original's height and width


def answer_inputs(graph: Any, kind: Kind, inputs: Iterable[tuple[np.ndarray, Size]]) -> Iterator[Answer]:
    """Each is shrunk as it comes, so a batch of large photos is never in memory."""
    fitted = ((graph.fit(values[None]), size) for values, size in inputs)
    while batch := list(islice(fitted, kind.batch_size)):
        canvases, sizes = zip(*batch, strict=True)
        yield from rows(graph.answer(tf.concat(canvases, axis=0), np.array(sizes, np.int32)))


def answer_examples(
    graph: Any, method: Method, examples: Sequence[Example], packs: Packs, exact: bool = True
) -> list[Answer]:
    """The answers to the examples' original files or, if not `exact`, to the copies that training uses."""
    kind, waiting = method.served_kind, deque[np.ndarray | None]()
    needs_inputs = type(method).judged is not Method.judged  # otherwise a batch of large photos is not kept

    def inputs() -> Iterator[tuple[np.ndarray, Size]]:
        for record in (example.record for example in examples):
            values = kind.decode(packs.original(record)) if exact else np.asarray(kind.stored(packs, record))
            waiting.append(values if needs_inputs else None)
            yield values, (record.height, record.width)

    answers = []
    with progress.bar("answering", len(examples)) as advance:
        for answer in answer_inputs(graph, kind, inputs()):
            answers.append(answer if (values := waiting.popleft()) is None else method.judged(answer, values))
            advance()
    return answers
