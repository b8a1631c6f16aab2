"""The UCR archive's text files: NAME_TRAIN and NAME_TEST, with one signal a line and its class first."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from convpipe.components.data.examples import Entry, Labels, Listing, Shard
from convpipe.components.data.parsing.array_rows import label_name
from convpipe.components.data.parsing.signal_text import signal_rows
from convpipe.components.data.parsing.text import number
from convpipe.components.data.source import SPLIT_WORDS, Source
from convpipe.components.errors import InputError
from convpipe.components.ops import arrays

NAME = re.compile(r"(.*?)[-_ ]?(train|test|val|valid|validation)?(\.txt|\.tsv|\.csv|)", re.IGNORECASE)
LEAST_STEPS = 8


def scan(source: Source) -> Listing | None:
    if not source.root.is_dir() or (not source.file and source.images):
        return None
    parts = {path.name: _parts(path.name) for path in sorted(source.root.iterdir()) if path.is_file()}
    if source.file:
        own = _parts(source.file.name)
        names = (
            [name for name, one in parts.items() if one[1] and one[::2] == own[::2]] if own[1] else [source.file.name]
        )
        if source.file.parent != source.root or not (own[1] or own[2]):
            return None
    else:  # the archive has each split both as .txt and as .tsv
        names = list({one[:2]: name for name, one in parts.items() if one[1]}.values())
    if not names or not all(_holds_signals(source.root / name) for name in names):
        return None
    if len({parts[name][0] for name in names}) > 1:
        raise InputError(f"{source.target}: it holds several data sets. Give the TRAIN file of the one that you mean.")
    shards: list[Shard] = [{"file": name} for name in names]
    return Listing("ucr", "classify", shards=shards, containers=dict.fromkeys(names, ""), modality="signal")


def unpack(shard: Shard, root: Path) -> Iterator[tuple[Entry, bytes]]:
    name = str(shard["file"])
    for line, first, values in signal_rows(root / name):
        label: object = first
        with suppress(ValueError):
            label = number(first)
        if isinstance(label, float) and not label.is_integer():
            raise InputError(
                f"{root / name}, line {line}: it starts with {first}, which is no class. Put the class first."
            )
        yield (
            Entry(f"{name}#{line}", Labels(label_name(label)), SPLIT_WORDS.get(_parts(name)[1])),
            arrays.encode(values),
        )


def _parts(name: str) -> tuple[str, ...]:
    """The data set, the split and the suffix."""
    found = NAME.fullmatch(name.lower())
    return tuple(found.groups("")) if found else ("", "", "")


def _holds_signals(path: Path) -> bool:
    """Whether one of its first lines is a long row of numbers."""
    with path.open("rb") as stream:
        return bool(
            re.search(
                rb"(?:[-+]?\d[\d.eE+-]*\"?[\s,;][ \t]*\"?){%d}" % LEAST_STEPS, stream.read(2**16).replace(b"\n", b"x")
            )
        )
