"""Answers for decoded inputs, from a serving graph in memory or a loaded export."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any

import numpy as np
import tensorflow as tf

from components import progress
from components.data.examples import Example
from components.data.packs import Packs
from components.inputs.kind import Kind
from components.tasks.method import rows
from components.tasks.task import Answer

Size = tuple[int, int]  # the original's height and width


def answer_inputs(graph: Any, kind: Kind, inputs: Iterable[tuple[np.ndarray, Size]]) -> Iterator[Answer]:
    """Each is shrunk as it comes, so a batch of large photos is never in memory."""
    fitted = ((graph.fit(values[None]), size) for values, size in inputs)
    while batch := list(islice(fitted, kind.batch_size)):
        canvases, sizes = zip(*batch, strict=True)
        yield from rows(graph.answer(tf.concat(canvases, axis=0), np.array(sizes, np.int32)))


def answer_examples(
    graph: Any, kind: Kind, examples: Sequence[Example], packs: Packs, exact: bool = True
) -> list[Answer]:
    """The answers to the examples' original files or, if not `exact`, to the copies that training uses."""

    def inputs() -> Iterator[tuple[np.ndarray, Size]]:
        for record in (example.record for example in examples):
            values = kind.decode(packs.original(record)) if exact else np.asarray(kind.stored(packs, record))
            yield values, (record.height, record.width)

    answers = []
    with progress.bar("answering", len(examples)) as advance:
        for answer in answer_inputs(graph, kind, inputs()):
            answers.append(answer)
            advance()
    return answers
