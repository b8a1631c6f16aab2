"""Which split a group of examples belongs to.

A hash puts each group on a line from 0 to 1: test takes the low end, validation the high end, train the middle.
So a group stays put while others come and go.
"""

import hashlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from convpipe.components.data.examples import Split
from convpipe.components.data.settings import Shares

WELL_SHORT = 0.6  # of its share: a class with less than this in a split is topped up to it


@dataclass(frozen=True)
class Group:
    key: str
    classes: frozenset[str]
    given: Split | None = None
    split_key: str | None = None  # hashed in place of `key`; see `Picture.split_key`


def assign(groups: Sequence[Group], shares: Shares, seed: int) -> dict[str, Split]:
    """The split of each group's key. Held-out splits that the user did not give are carved from the rest."""
    given = {group.given for group in groups}
    test = 0.0 if "test" in given else shares.test
    validation = 0.0 if "validation" in given else shares.validation
    has_classes = any(group.classes for group in groups)
    fewest = 1 if has_classes else 2  # without classes the groups are identities, and one is compared with none
    splits: dict[str, Split] = {}
    members: dict[str, list[str]] = defaultdict(list)
    for place, group in sorted(
        ((_place(group.split_key or group.key, seed), group) for group in groups), key=lambda pair: pair[0]
    ):
        if group.given in ("validation", "test"):
            splits[group.key] = group.given
            continue
        splits[group.key] = "test" if place < test else "validation" if place >= 1 - validation else "train"
        for name in group.classes if has_classes else [""]:
            members[name].append(group.key)

    # Rare classes have the last word.
    for _, keys in sorted(members.items(), key=lambda item: (-len(item[1]), item[0])):
        _top_up(splits, keys, "test", _least(len(keys), test, fewest))
        _top_up(splits, keys[::-1], "validation", _least(len(keys), validation, fewest))
        least = _least(len(keys), 1 - test - validation, 1)
        _top_up_train(splits, keys, least if has_classes else min(least, max(1, len(keys) - 2 * fewest)))
    return splits


def _place(key: str, seed: int) -> float:
    return int.from_bytes(hashlib.sha256(f"{seed}:{key}".encode()).digest()[:6]) / 2**48


def _least(count: int, share: float, fewest: int) -> int:
    return max(fewest if count > 2 * fewest else 1, round(WELL_SHORT * share * count)) if share else 0


def _top_up(splits: dict[str, Split], nearest_first: list[str], split: Split, least: int) -> None:
    short = least - sum(splits[key] == split for key in nearest_first)
    for key in [key for key in nearest_first if splits[key] != split][: max(short, 0)]:
        splits[key] = split


def _top_up_train(splits: dict[str, Split], keys: list[str], least: int) -> None:
    """Take from the inner end of whichever held-out split has more."""
    test = [key for key in keys if splits[key] == "test"]
    validation = [key for key in reversed(keys) if splits[key] == "validation"]
    while len(keys) - len(test) - len(validation) < least:
        splits[max(validation, test, key=len).pop()] = "train"
