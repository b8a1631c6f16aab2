"""Answers for decoded inputs, from a serving graph in memory or a loaded export."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any

import numpy as np

from components import progress
from components.data.examples import Example
from components.data.packs import Packs
from components.inputs.kind import Kind
from components.prefetching import prefetch
from components.tasks.method import Method, rows
from components.tasks.task import Answer

Size = tuple[int, int]  # the original's height and width


def answer_inputs(graph: Any, kind: Kind, inputs: Iterable[tuple[np.ndarray, Size]]) -> Iterator[Answer]:
    """Each is shrunk as it comes, so a batch of large photos is never in memory."""
    return _answer_canvases(graph, kind, ((graph.fit(values[None]).numpy()[0], size) for values, size in inputs))


def answer_examples(graph: Any, method: Method, examples: Sequence[Example], packs: Packs) -> list[Answer]:
    """The answers to the examples' original files."""
    kind, waiting = method.served_kind, deque[np.ndarray | None]()
    needs_inputs = type(method).judged is not Method.judged  # otherwise a batch of large photos is not kept

    def inputs() -> Iterator[tuple[np.ndarray, Size]]:
        for record in (example.record for example in examples):  # one at a time: an original may take 500 MB
            values = kind.decode(packs.original(record))
            waiting.append(values if needs_inputs else None)
            yield values, (record.height, record.width)

    answers = _counted(answer_inputs(graph, kind, inputs()), len(examples))
    return [answer if (values := waiting.popleft()) is None else method.judged(answer, values) for answer in answers]


def answer_roughly(graph: Any, kind: Kind, examples: Sequence[Example], packs: Packs) -> list[Answer]:
    """The answers to the canvases that training uses, which are quicker to get."""
    records = (example.record for example in examples)
    canvases = prefetch(lambda one: (kind.on_canvas(kind.stored(packs, one)), (one.height, one.width)), records)
    return list(_counted(_answer_canvases(graph, kind, canvases), len(examples)))


def _answer_canvases(graph: Any, kind: Kind, fitted: Iterator[tuple[Any, Size]]) -> Iterator[Answer]:
    while batch := list(islice(fitted, kind.batch_size)):
        canvases, sizes = zip(*batch, strict=True)
        yield from rows(graph.answer(np.stack(canvases, dtype=np.float32), np.array(sizes, np.int32)))


def _counted(answers: Iterator[Answer], total: int) -> Iterator[Answer]:
    with progress.bar("answering", total) as advance:
        for answer in answers:
            yield answer
            advance()
