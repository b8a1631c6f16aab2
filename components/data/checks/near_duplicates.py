"""Which images are the same picture, and which merely look alike."""

from collections.abc import Sequence

import numpy as np

from convpipe.components.data.checks.comparisons import ComparisonCache
from convpipe.components.data.examples import Record
from convpipe.components.data.storage.packs import Packs
from convpipe.components.ops import near_duplicates

NEIGHBOURS = 2
COPY_DISTANCE = 3.0  # between sketches; only closer pairs are decoded and compared
ALIKE_SHARE = 0.25  # of a sketch's own contrast


class NearDuplicateIndex:
    def __init__(self, records: Sequence[Record], packs: Packs) -> None:
        """The records are of distinct contents. Signals and volumes are copies only if they are equal."""
        records = [record for record in records if not record.shape]
        # The largest of a set of copies stands for it.
        self.records = sorted(records, key=lambda record: (-record.width * record.height, record.id))
        self.packs = packs
        self.sketches = packs.sketches(self.records)
        self.pairs, self.distances = near_duplicates.nearest(self.sketches, NEIGHBOURS)

    def originals(self) -> dict[str, str]:
        """For the content id of each resized or re-encoded copy, that of the picture which stands for it."""
        verdicts = ComparisonCache(self.packs)
        leaders: dict[int, int] = {}
        pairs = self.pairs[self.distances <= COPY_DISTANCE]
        # A copy is compared with its leader itself, so a video that changes slowly does not chain into one picture.
        while len(pairs):
            same = verdicts.are_same([(self.records[a], self.records[b]) for a, b in pairs])
            leading: set[int] = set()
            for first, second in pairs[same].tolist():
                if first not in leaders and second not in leaders and second not in leading:
                    leaders[second] = first
                    leading.add(first)
            left = np.array(sorted(set(pairs.ravel().tolist()) - leaders.keys()) if leading else [], int)
            found, distances = near_duplicates.nearest(self.sketches[left], NEIGHBOURS)
            pairs = left[found[distances <= COPY_DISTANCE]]
        verdicts.save()
        for copy in sorted(leaders):  # a leader that found its own later comes first
            leaders[copy] = leaders.get(leaders[copy], leaders[copy])
        return {self.records[copy].id: self.records[leader].id for copy, leader in leaders.items()}

    def altered_copies(self) -> list[tuple[str, str]]:
        """Pairs of content ids of which one is the other, mirrored, turned or cropped."""
        verdicts = ComparisonCache(self.packs)
        pairs = verdicts.altered_pairs(self.records, self.sketches)
        verdicts.save()
        return pairs

    def lookalikes(self) -> list[tuple[str, str]]:
        """Pairs of content ids that are as alike as two frames of a video."""
        alike = self.distances <= ALIKE_SHARE * self.sketches[self.pairs[:, 0]].std(axis=1, dtype=np.float32)
        return [(self.records[a].id, self.records[b].id) for a, b in self.pairs[alike].tolist()]
