"""Answers for decoded images, from a serving graph in memory or a loaded export."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any

import numpy as np
import tensorflow as tf
from PIL import Image

from components import progress
from components.data.examples import Example
from components.data.packs import Packs
from components.ops import images
from components.ops.canvas import Canvas
from components.tasks.method import rows
from components.tasks.task import Answer

Size = tuple[int, int]  # the original's height and width


def answer_images(graph: Any, canvas: Canvas, pictures: Iterable[tuple[Image.Image, Size]]) -> Iterator[Answer]:
    """Each picture is shrunk as it comes, so a batch of large photos is never in memory."""
    fitted = ((graph.fit(np.asarray(picture)[None]), size) for picture, size in pictures)
    while batch := list(islice(fitted, canvas.batch_size)):
        canvases, sizes = zip(*batch, strict=True)
        yield from rows(graph.answer(tf.concat(canvases, axis=0), np.array(sizes, np.int32)))


def answer_examples(
    graph: Any, canvas: Canvas, examples: Sequence[Example], packs: Packs, exact: bool = True
) -> list[Answer]:
    """The answers to the examples' original files or, if not `exact`, to the copies that training uses."""

    def pictures() -> Iterator[tuple[Image.Image, Size]]:
        for record in (example.record for example in examples):
            size = record.height, record.width
            yield images.decode(packs.original(record)) if exact else packs.image(record, *canvas.extent(*size)), size

    answers = []
    with progress.bar("answering", len(examples)) as advance:
        for answer in answer_images(graph, canvas, pictures()):
            answers.append(answer)
            advance()
    return answers
