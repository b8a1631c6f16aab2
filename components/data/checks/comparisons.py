"""Comparisons of full images. They are kept beside the packs: frames of a fixed camera need many, on every run."""

import uuid
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
from PIL import Image

from convpipe.components.data.examples import Record
from convpipe.components.data.storage.packs import Packs
from convpipe.components.files import read_cache, write_json
from convpipe.components.ops import altered_copies, images, near_duplicates
from convpipe.components.ops.pixels import Decoding, fit_levels
from convpipe.components.runtime.devices import cores

VERSION = 3  # raise it when a comparison changes


class ComparisonCache:
    def __init__(self, packs: Packs) -> None:
        self.packs, self.folder = packs, packs.folder / f"verdicts-v{VERSION}"
        files = (read_cache(path, dict[str, bool]) or {} for path in sorted(self.folder.glob("*.json.gz")))
        self.known = {key: same for verdicts in files for key, same in verdicts.items()}
        self.new: dict[str, bool] = {}

    def are_same(self, pairs: Sequence[tuple[Record, Record]]) -> np.ndarray:
        """For each pair, whether one is the other, resized or re-encoded."""
        return self._decide([(a.id + b.id, partial(self._is_same, a, b)) for a, b in pairs])

    def altered_pairs(
        self, records: Sequence[Record], sketches: np.ndarray, border: int | None = None
    ) -> list[tuple[str, str]]:
        """The content ids of each image with its altered copy; see `altered_copies.candidates`."""
        large = np.flatnonzero([min(one.width, one.height) >= altered_copies.LEAST_SIDE for one in records])
        found = altered_copies.candidates(sketches[large], border and int(np.sum(large < border)))
        pairs = [(records[large[one.whole]], records[large[one.part]], one) for one in found]
        verdicts = self._decide([(f"{a.id}>{b.id}", partial(self._is_altered, a, b, one)) for a, b, one in pairs])
        return [(a.id, b.id) for (a, b, _), is_copy in zip(pairs, verdicts, strict=True) if is_copy]

    def save(self) -> None:
        if self.new:
            write_json(self.folder / f"{uuid.uuid4().hex}.json.gz", self.new, dict[str, bool])

    def _decide(self, comparisons: list[tuple[str, Callable[[], bool]]]) -> np.ndarray:
        missing = {key: compare for key, compare in comparisons if key not in self.known}
        with ThreadPoolExecutor(min(cores(), 8)) as pool:
            self.new |= zip(missing, pool.map(lambda compare: compare(), missing.values()), strict=True)
        self.known |= self.new
        return np.array([self.known[key] for key, _ in comparisons], bool)

    def _is_same(self, first: Record, second: Record) -> bool:
        return near_duplicates.same_picture(*self._images(first, second))

    def _is_altered(self, whole: Record, part: Record, candidate: altered_copies.Candidate) -> bool:
        first, second = self._images(whole, part, 2 * altered_copies.COMPARED_SIDE)
        return altered_copies.is_altered_copy(first, second, candidate.turn, candidate.box)

    def _images(self, first: Record, second: Record, at_least: int | None = None) -> list[Image.Image]:
        # Two 16-bit images may differ only within a narrow range.
        decoding = Decoding(
            levels=fit_levels([first.levels, second.levels]) if first.levels and second.levels else None
        )
        return [images.decode(self.packs.original(record), at_least, decoding) for record in (first, second)]
