"""From usable examples to splits in which no picture, and no copy of one, lies on two sides."""

from collections import Counter
from collections.abc import Mapping, Sequence, Set
from dataclasses import replace
from typing import NamedTuple

from convpipe.components.data.checks.copies import altered_copy_findings, without_copies
from convpipe.components.data.checks.near_duplicates import NearDuplicateIndex
from convpipe.components.data.examples import SPLITS, Example, Finding
from convpipe.components.data.groups import (
    LOOKALIKE_SHARE,
    MANY_LOOKALIKES,
    group_keys,
    linked,
    lookalike_findings,
    split_by_group,
    without_foreign_splits,
)
from convpipe.components.data.pictures import Picture, Pictures
from convpipe.components.data.settings import Shares
from convpipe.components.data.storage.packs import Packs

LARGEST_SCENE = 0.15  # of the data; a larger one would not fit into a held-out split


class Splits(NamedTuple):
    examples: list[Example]
    findings: list[Finding]
    pictures: Pictures


def split_examples(
    examples: Sequence[Example], classes: Set[str], remembered: Pictures, packs: Packs, shares: Shares, seed: int
) -> Splits:
    by_id = {example.record.id: example for example in examples}
    similarity = NearDuplicateIndex([example.record for example in by_id.values()], packs)
    originals = similarity.originals()
    # A mirrored left arrow that is labelled as a right one is another picture.
    altered = [(a, b) for a, b in similarity.altered_copies() if _meaning(by_id[a]) == _meaning(by_id[b])]
    roots = linked((originals.get(a, a), originals.get(b, b)) for a, b in altered)
    photos = {content: roots.get(original := originals.get(content, content), original) for content in by_id}

    earlier = remembered.recognise(examples, packs)
    surest_last = sorted(earlier, key=lambda content: (earlier[content] == content, content))
    known = {content: remembered.by_id[earlier[content]] for content in surest_last}
    inherited = {originals.get(content, content): picture.key for content, picture in known.items()}
    first_ids = {content: inherited.get(original := originals.get(content, content), original) for content in by_id}
    split_keys, keys = _split_keys(photos, known, similarity.lookalikes()), group_keys(examples, photos)
    # In the order of the pictures, so that renaming or tagging files does not change the batches.
    order = {content: (first_id, content) for content, first_id in first_ids.items()}

    examples, findings = without_foreign_splits(examples, classes)
    # As few of the given splits as possible are given up, if they leave nothing to train on.
    for given_up in ((), ("train", "validation"), SPLITS):
        given = [example.in_split(None) if example.split in given_up else example for example in examples]
        distinct, about_copies = without_copies(given, originals)
        split, leaks = split_by_group(distinct, keys, split_keys, classes, shares, seed)
        if any(example.split == "train" for example in split):
            break
    if given_up and any(example.split == "train" for example in examples):
        message = f"Every training image is also held out, so the splits {', '.join(given_up)} are drawn anew."
        findings.append(Finding("leak", "", f"{message} Give each split images of its own."))
    findings += about_copies + leaks + altered_copy_findings(split, altered)
    findings += lookalike_findings(split, similarity.lookalikes())
    split = [_with_earlier_ids(one, earlier, remembered) for one in sorted(split, key=lambda one: order[one.record.id])]
    both_keys = {content: (first_ids[content], split_keys[content]) for content in by_id}
    return Splits(split, findings, Pictures.of(split, both_keys, packs))


def _split_keys(
    photos: Mapping[str, str], known: Mapping[str, Picture], lookalikes: list[tuple[str, str]]
) -> dict[str, str]:
    """By content id. A known photo keeps its key. Where lookalikes abound, a new one takes the key of its scene."""
    kept = {photos[content]: picture.split_key for content, picture in known.items()}
    scenes = linked((photos[a], photos[b]) for a, b in lookalikes if photos[a] != photos[b])
    sizes, total = Counter(scenes.values()), len(set(photos.values()))
    if len(scenes) < max(MANY_LOOKALIKES, LOOKALIKE_SHARE * total):
        scenes = {}
    scenes = {photo: scene for photo, scene in scenes.items() if sizes[scene] <= LARGEST_SCENE * total}
    of_scene = {scenes[photo]: key for photo, key in kept.items() if photo in scenes}
    return {
        content: kept.get(photo) or of_scene.get(scene := scenes.get(photo, photo), scene)
        for content, photo in photos.items()
    }


def _meaning(example: Example) -> tuple[str | None, list[str]]:
    return example.labels.identity, sorted(set(example.labels.class_names()))


def _with_earlier_ids(example: Example, earlier: Mapping[str, str], remembered: Pictures) -> Example:
    """A model that trained on the picture before its bytes changed knows it by these."""
    known = [earlier[content] for content in (example.record.id, *example.copies) if content in earlier]
    ids = {*example.copies, *known, *(remembered.by_id[content].key for content in known)} - {example.record.id}
    return replace(example, copies=tuple(sorted(ids))) if ids else example
