"""The one loop from decoded inputs to predictions, for evaluation, the gate, the exports' checks and serving."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property, partial
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np

from convpipe.components.data.examples import Example
from convpipe.components.data.storage.packs import Packs
from convpipe.components.runtime.prefetch import prefetch
from convpipe.components.tasks import task_named
from convpipe.components.tasks.base.evaluator import EvalSet, Scorer
from convpipe.components.tasks.base.prediction import Calibration, Outputs, unbatch
from convpipe.components.tasks.base.spec import ModelSpec
from convpipe.components.terminal import progress

T = TypeVar("T")
MOST_PREFETCHED = 2**22  # pixels


class Graph(Protocol):
    """A serving graph in memory, a loaded SavedModel, or a converted model. The names are the SavedModel's."""

    def fit(self, batch: np.ndarray, /) -> Any:
        """From decoded inputs of one size to float canvases."""

    def answer(self, canvases: np.ndarray, sizes: np.ndarray, /) -> Mapping[str, Any]:
        """The export's outputs, one row a canvas."""

    def scan(self, image: np.ndarray, /) -> Mapping[str, Any]:
        """The outputs for one image to which the task's `MultiPass` applies."""


class Prepared(NamedTuple):
    """One input, resized for the network."""

    canvas: np.ndarray
    size: tuple[int, ...]  # the original's height and width
    outputs: Outputs | None = None  # of an image that took several passes, and so joins no batch


class Predictor:
    def __init__(self, graph: Graph, spec: ModelSpec, calibration: Calibration) -> None:
        self.graph, self.spec, self.calibration = graph, spec, calibration
        self.task, self.classes = task_named(spec.task), spec.classes
        self.modality = self.task.preprocessor.serving_modality(spec)
        self.multi_pass = self.task.preprocessor.multi_pass(spec)

    def takes_passes(self, size: Sequence[int]) -> bool:
        return bool(self.multi_pass and self.multi_pass.applies(*size))

    def prepare(self, values: np.ndarray) -> Prepared:
        if self.takes_passes(values.shape[:2]):
            outputs = {name: np.asarray(x)[()] for name, x in self.graph.scan(values).items()}
            return Prepared(np.zeros(0), values.shape[:2], outputs)
        return self.fit(values)

    def fit(self, values: np.ndarray) -> Prepared:
        return Prepared(np.asarray(self.graph.fit(values[None]))[0], values.shape[:2])

    def run_batch(self, batch: Sequence[Prepared]) -> list[Outputs]:
        rows: Iterator[Outputs] = iter(())
        if waiting := [one for one in batch if one.outputs is None]:
            canvases, sizes, _ = zip(*waiting, strict=True)
            rows = iter(unbatch(self.graph.answer(np.stack(canvases, dtype=np.float32), np.array(sizes, np.int32))))
        return [one.outputs or next(rows) for one in batch]

    def run(self, items: Iterable[tuple[T, Prepared | None]]) -> Iterator[tuple[T, Outputs]]:
        """Each tag with its outputs, in order. An item without an input keeps its place, and gets no outputs."""
        tags: list[tuple[T, bool]] = []
        batch: list[Prepared] = []

        def flush() -> list[tuple[T, Outputs]]:
            outputs = iter(self.run_batch(batch) if batch else ())
            return [(tag, next(outputs) if has_input else {}) for tag, has_input in tags]

        for tag, prepared in items:
            tags.append((tag, prepared is not None))
            if prepared:
                batch.append(prepared)
            if len(tags) == self.modality.batch_size:
                yield from flush()
                tags, batch = [], []
        yield from flush()

    def evaluate(self, examples: Sequence[Example], packs: Packs) -> EvalSet:
        """Predict on the examples' original files."""
        # Large ones are decoded one at a time, since an original may take 500 MB.
        are_small = all(one.record.width * one.record.height <= MOST_PREFETCHED for one in examples)
        records, decode = (example.record for example in examples), partial(self.modality.original, packs)
        originals = prefetch(decode, records) if are_small else map(decode, records)
        items: Iterable[tuple[Any, Prepared]] = (
            (values if self._scorer else None, self.prepare(values)) for values in originals
        )
        predictions = []
        with progress.bar("predicting", len(examples)) as advance:
            for values, outputs in self.run(items):
                predictions.append(self.task.prediction.of(self._scorer(outputs, values) if self._scorer else outputs))
                advance()
        return EvalSet(examples, predictions, self.classes, self.calibration)

    @cached_property
    def _scorer(self) -> Scorer | None:
        return self.task.evaluator.scorer(self.spec)
