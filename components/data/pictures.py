"""Knowing a picture again when its bytes have changed. A workspace keeps all that it has split, an export its own."""

import posixpath
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, field, replace
from itertools import compress

from convpipe.components.data.checks.comparisons import ComparisonCache
from convpipe.components.data.checks.near_duplicates import COPY_DISTANCE
from convpipe.components.data.examples import Example, content_id
from convpipe.components.data.storage.packs import Packs
from convpipe.components.ops import near_duplicates, perceptual_hash

PICTURES = "pictures.json.gz"
NEIGHBOURS = 4


@dataclass(frozen=True, slots=True)
class Picture:
    key: str  # the content id under which it was first seen
    split_key: str  # its split is drawn from this, which it shares with its altered copies and lookalikes
    hash: str  # see `perceptual_hash`
    radius: float
    size: tuple[int, int]  # width and height
    path_hash: str = ""  # where to look first among lookalikes; an export has none


@dataclass(frozen=True)
class Pictures:
    by_id: dict[str, Picture] = field(default_factory=dict)  # by content id
    format_version: int = 1

    @classmethod
    def of(cls, examples: Sequence[Example], keys: Mapping[str, tuple[str, str]], packs: Packs) -> "Pictures":
        """The examples are distinct pictures, with their two keys. Signals and volumes have only content ids."""
        examples = [example for example in examples if not example.record.shape]
        sketches = packs.sketches([example.record for example in examples])
        own, copies = dict[str, Picture](), dict[str, Picture]()
        for one, text, radius in zip(
            examples, perceptual_hash.hashes(sketches), perceptual_hash.radii(sketches), strict=True
        ):
            content, size = one.record.id, (one.record.width, one.record.height)
            own[content] = Picture(
                *keys.get(content, (content, content)), text, round(float(radius), 3), size, _path_hash(one)
            )
            copies |= dict.fromkeys(one.copies, own[content])
        return cls(copies | own)

    def __or__(self, later: "Pictures") -> "Pictures":
        return Pictures(self.by_id | later.by_id)

    def only(self, ids: Set[str]) -> "Pictures":
        return Pictures({content: picture for content, picture in self.by_id.items() if content in ids})

    def without_paths(self) -> "Pictures":
        return Pictures({content: replace(picture, path_hash="") for content, picture in self.by_id.items()})

    def recognise(self, examples: Sequence[Example], packs: Packs, altered: bool = True) -> dict[str, str]:
        """For the content id of each example that is one of these pictures, the id that it has here.

        The hash needs no pixels. Lookalikes and `altered` copies are found only if the packs still have the picture.
        """
        found = {one.record.id: one.record.id for one in examples if one.record.id in self.by_id}
        strangers = list(
            {one.record.id: one for one in examples if not (one.record.shape or one.record.id in found)}.values()
        )
        if not (strangers and self.by_id):
            return found
        ids, known = list(self.by_id), self.by_id.values()
        queries = perceptual_hash.hashes(packs.sketches([one.record for one in strangers]))
        matches = perceptual_hash.match(queries, [one.hash for one in known], [one.radius for one in known])
        found |= {strangers[query].record.id: ids[place] for query, place in matches.items()}
        return found | self._by_pixels([one for one in strangers if one.record.id not in found], packs, altered)

    def _by_pixels(self, strangers: list[Example], packs: Packs, altered: bool) -> dict[str, str]:
        stored = packs.find(self.by_id.keys()) if strangers else {}
        if not stored:
            return {}
        records, border = [*(one.record for one in strangers), *stored.values()], len(strangers)
        sketches = packs.sketches(records)
        near, _ = near_duplicates.nearest(sketches, NEIGHBOURS, COPY_DISTANCE)
        by_path = {self.by_id[content].path_hash: record for content, record in stored.items()}
        pairs = [(one.record, by_path[path]) for one in strangers if (path := _path_hash(one)) in by_path]
        verdicts = ComparisonCache(packs)
        found = {new.id: old.id for new, old in compress(pairs, verdicts.are_same(pairs))}
        pairs = [(records[a], records[b]) for a, b in near.tolist() if a < border <= b and records[a].id not in found]
        found |= {new.id: old.id for new, old in compress(pairs, verdicts.are_same(pairs))}
        for pair in verdicts.altered_pairs(records, sketches, border) if altered else ():
            new, old = sorted(pair, key=stored.__contains__)
            found.setdefault(new, old)
        verdicts.save()
        return found


def _path_hash(example: Example) -> str:
    """Without the ending, which changes with the format."""
    return content_id(posixpath.splitext(example.name)[0].encode())[:12]
