"""Examples that belong together, and so must share a split: one patient, one video, or variants of one photo."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import replace
from typing import TypeVar

from convpipe.components.data.examples import PRECEDENCE, Example, Finding, Split
from convpipe.components.data.settings import Shares
from convpipe.components.data.splits import Group, assign
from convpipe.components.errors import InputError

ROBOFLOW = re.compile(r"([^/]+)\.rf\.[0-9a-zA-Z]+\.\w+$")
Bond = tuple[int, str]  # what ties examples together; the lowest names the group
T = TypeVar("T", str, Bond)
MANY_LOOKALIKES, LOOKALIKE_SHARE = 5, 0.1  # of the held-out images


def with_groups(examples: Sequence[Example], group_by: str | None) -> tuple[list[Example], list[Finding]]:
    """Fill `Example.group` from the pattern, unless the reader found a column of that name."""
    if not group_by:
        return list(examples), []
    if not any(example.group for example in examples):
        try:
            pattern = re.compile(group_by)
        except re.error as error:
            raise InputError(f"data.group_by is no CSV column, and not a valid pattern ({error}).") from error
        matches = (pattern.search(example.name) for example in examples)
        names = (
            found and "/".join(filter(None, found.groups()) if pattern.groups else [found[0]]) for found in matches
        )
        examples = [replace(example, group=name or None) for example, name in zip(examples, names, strict=True)]
    if len({example.group for example in examples} - {None}) < 2:
        raise InputError(
            f"data.group_by '{group_by}' does not tell groups apart in paths such as '{examples[0].name}'. "
            r"Give a CSV column, or a pattern whose brackets hold the group, such as 'patient(\d+)'."
        )
    message = "data.group_by gives it no group, so it may land in any split. Give it one."
    return list(examples), [Finding("leak", example.name, message) for example in examples if not example.group]


def linked(pairs: Iterable[tuple[T, T]]) -> dict[T, T]:
    """For each member of a pair, the least of all that pairs join it with (union-find)."""
    parents: dict[T, T] = {}

    def root(member: T) -> T:
        while (parent := parents.setdefault(member, member)) != member:
            parents[member] = member = parents[parent]
        return member

    for pair in pairs:
        first, second = sorted(map(root, pair))
        parents[second] = first
    return {member: root(member) for member in parents}


def group_keys(examples: Sequence[Example], photos: Mapping[str, str]) -> dict[str, str]:
    """For each content id, a key that it shares with its copies, variants and group, and with theirs in turn.

    It stays the same as members come and go: a group's name where there is one, or else the photo's content id.
    """
    pictures = {example.record.id: (3, photos.get(example.record.id, example.record.id)) for example in examples}
    roots = linked(
        (pictures[one.record.id], (rank, name))
        for one in examples
        for rank, name in enumerate((one.labels.identity, one.group and f"group:{one.group}", _roboflow_source(one)))
        if name
    )
    return {content: roots.get(picture, picture)[1] for content, picture in pictures.items()}


def split_by_group(
    examples: Sequence[Example],
    keys: Mapping[str, str],
    split_keys: Mapping[str, str],
    classes: Set[str],
    shares: Shares,
    seed: int,
) -> tuple[list[Example], list[Finding]]:
    """Each of `classes` gets its share of every split."""
    by_key = defaultdict(list)
    for example in examples:
        by_key[keys[example.record.id]].append(example.in_split(None) if example.labels.by_model else example)
    groups, kept, findings = [], [], []
    for key, members in by_key.items():
        first = min(members, key=lambda member: PRECEDENCE.index(member.split))
        staying = [member for member in members if member.split in (None, first.split)]
        findings += [_leak(member, first) for member in members if member.split not in (None, first.split)]
        names = frozenset(name for member in staying for name in member.labels.class_names() if name in classes)
        if not all(member.labels.by_model for member in staying):
            groups.append(Group(key, names, first.split, split_keys.get(key)))
        kept += [(member, key) for member in staying]
    splits = assign(groups, shares, seed)
    placed = [example.in_split(splits.get(key, "train")) for example, key in kept]
    message = "Its labels are a model's, and it belongs with held-out images, so it is left out. Confirm its labels."
    findings += [Finding("leak", one.name, message) for one in placed if one.labels.by_model and one.split != "train"]
    return [one for one in placed if one.split == "train" or not one.labels.by_model], findings


def without_foreign_splits(examples: Sequence[Example], known: Set[str]) -> tuple[list[Example], list[Finding]]:
    """A given held-out split with none of the training classes, such as test/unknown/, cannot judge anything."""
    classes: dict[Split | None, set[str]] = defaultdict(set)
    for example in examples:
        classes[example.split].update(known & set(example.labels.class_names()))
    trained = classes["train"] | classes[None]
    foreign = {split for split in ("validation", "test") if trained and not classes[split] & trained}
    message = (
        "Its split has none of the training classes, so it is left out, and a new one is drawn. Label it with them."
    )
    findings = [Finding("orphan", example.name, message) for example in examples if example.split in foreign]
    return [example for example in examples if example.split not in foreign], findings


def lookalike_findings(examples: Sequence[Example], pairs: list[tuple[str, str]]) -> list[Finding]:
    by_id = {example.record.id: example for example in examples}
    twins = {}
    for pair in pairs:
        if pair[0] in by_id and pair[1] in by_id:
            held, trained = sorted((by_id[content] for content in pair), key=lambda example: example.split == "train")
            if trained.split == "train" != held.split and not (held.group and trained.group):
                twins[held.name] = trained.name
    held_out = sum(example.split != "train" for example in examples)
    if len(twins) < max(MANY_LOOKALIKES, LOOKALIKE_SHARE * held_out):
        return []
    name, twin = min(twins.items())
    message = (
        f"{len(twins):,} of the {held_out:,} validation and test images look almost like a training image, as this "
        f"one does like {twin}. So the figures are for these scenes. To measure on new ones, say with data.group_by "
        "which video or scene each image is from."
    )
    return [Finding("leak", name, message, other=twin)]


def _roboflow_source(example: Example) -> str | None:
    """Roboflow names each augmented variant of a photo NAME.rf.HASH."""
    found = ".rf." in example.name and ROBOFLOW.search(example.name)
    return f"roboflow:{example.labels.name or example.labels.identity}/{found[1]}" if found else None


def _leak(example: Example, kept: Example) -> Finding:
    bond = (
        f"In the group '{example.group}' with"
        if example.group
        else "A mirrored, turned, cropped or augmented copy of the same photo as"
    )
    bond = "Of the same identity as" if example.labels.identity else bond
    message = f"{bond} {kept.name}, which the {kept.split} split has, so it is left out of {example.split}."
    return Finding("leak", example.name, f"{message} Keep them in one split.", other=kept.name)
