"""Counting and ordering classes."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

from convpipe.components.data.examples import Example


def natural_order(names: Iterable[str]) -> list[str]:
    """Sorted as people count: 2 before 10."""

    def key(name: str) -> tuple[list[str | int], str]:
        return [int(part) if n % 2 else part for n, part in enumerate(re.split(r"(\d+)", name.casefold()))], name

    return sorted(set(names), key=key)


def images_by_class(examples: Iterable[Example]) -> Counter[str]:
    return Counter(name for example in examples for name in set(example.labels.class_names()))


def identities_of(examples: Iterable[Example]) -> set[str]:
    return {example.labels.identity for example in examples if example.labels.identity}


def in_order(names: Sequence[str], first: Sequence[str]) -> list[str]:
    """Those that `first` has come first, in its order. The others keep theirs."""
    wanted = set(names)
    return [name for name in dict.fromkeys([*first, *names]) if name in wanted]
