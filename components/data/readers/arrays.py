"""NumPy arrays with one example a row, beside their labels: in an .npz file, or as .npy files in a folder."""

import math
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import numpy as np

from convpipe.components.data.examples import Entry, Labels, Listing, Shard
from convpipe.components.data.parsing.array_rows import as_images, label_names, modality_of_rows, white_of
from convpipe.components.data.source import Source, split_named
from convpipe.components.errors import InputError, Unreadable
from convpipe.components.ops import arrays, images

ROLES = {
    "values": {"x", "data", "images", "image", "signals", "volumes", "voxels", "inputs", "features"},
    "labels": {"y", "labels", "label", "targets", "target"},
}
SHARD_BYTES, SHARD_ROWS = 2**28, 10_000
SCALE_ROWS = 1000
INSIDE = "#"  # between the name of an .npz file and that of its member


def scan(source: Source) -> Listing | None:
    names = _array_names(source)
    roles = {name: _role(name) for name in names}
    labels = {role[1]: name for name, role in roles.items() if role and role[0] == "labels"}
    pairs = [(name, labels.get(role[1])) for name, role in roles.items() if role and role[0] == "values"]
    if not any(partner for _, partner in pairs):
        if source.file and names:
            raise InputError(
                f"{source.target}: no pair of values and labels among {', '.join(map(_stem, names))}. Name them x and "
                "y, or x_train, y_train, x_test and y_test."
            )
        return None
    shards: list[Shard] = []
    modalities = set()
    for values, partner in pairs:
        if partner is None:
            raise InputError(f"{source.root / values}: it has no labels. Add them, named alike with y for x.")
        with _opened(source.root, values) as stream:
            shape, _, dtype = arrays.read_header(stream)
            modality = modality_of_rows(shape, dtype, source.modality)
        if len(_labels(source.root, partner)) != shape[0]:
            raise InputError(
                f"{source.root / values}: it has {shape[0]:,} rows, and {_stem(partner)} has not. Check both."
            )
        modalities.add(modality)
        step = max(1, min(SHARD_ROWS, SHARD_BYTES // max(1, math.prod(shape[1:]) * dtype.itemsize)))
        common: Shard = {"values": values, "labels": partner, "kind": modality}
        if modality == "image":  # once for the whole array, or a dark shard would be scaled unlike the others
            common["white"] = white_of(_rows(source.root, values, 0, min(step, shape[0], SCALE_ROWS)))
        shards += [common | {"start": start, "stop": min(start + step, shape[0])} for start in range(0, shape[0], step)]
    if len(modalities) > 1:
        raise InputError(
            f"{source.target}: it mixes {' and '.join(f'{one}s' for one in sorted(modalities))}. Keep one kind."
        )
    files = {_file(name): "" for pair in pairs for name in pair if name}
    return Listing("numpy", "classify", shards=shards, containers=files, modality=modalities.pop())


def unpack(shard: Shard, root: Path) -> Iterator[tuple[Entry, bytes]]:
    name, start, stop = str(shard["values"]), int(shard["start"]), int(shard["stop"])
    labels, split = (
        _labels(root, str(shard["labels"])),
        split_named(_spaced(name)) or split_named(Path(_file(name)).stem),
    )
    rows = _rows(root, name, start, stop)
    with _blaming(root / name):
        pictures = as_images(rows, int(shard["white"])) if shard["kind"] == "image" else None
    for number, row in enumerate(rows, start):
        data = arrays.encode(row) if pictures is None else images.encode(next(pictures))
        yield Entry(f"{name.removesuffix('.npy')}{INSIDE}{number}", Labels(labels[number]), split), data


def _rows(root: Path, name: str, start: int, stop: int) -> np.ndarray:
    with _opened(root, name) as stream:
        shape, fortran, dtype = arrays.read_header(stream)
        if fortran:  # its rows are strewn all over the file
            return np.frombuffer(stream.read(), dtype).reshape(shape, order="F")[start:stop]
        size = math.prod(shape[1:]) * dtype.itemsize
        stream.seek(start * size, 1)
        return np.frombuffer(stream.read((stop - start) * size), dtype).reshape(stop - start, *shape[1:])


def _array_names(source: Source) -> list[str]:
    if source.file and source.file.suffix.lower() == ".npy":
        return sorted(path.name for path in source.root.iterdir() if path.suffix.lower() == ".npy")
    if not source.file and (source.images or not source.root.is_dir()):
        return []
    archives = source.candidates(".npz")
    if len(archives) > 1 and not all(split_named(Path(name).stem) for name in archives):
        raise InputError(f"{source.target}: it holds {archives[0]} and {archives[1]}. Give the one file that you mean.")
    names = [] if source.file else [name for name in source.candidates(".npy") if "/" not in name]
    for name in archives:
        with _blaming(source.root / name), zipfile.ZipFile(source.root / name) as archive:
            names += [f"{name}{INSIDE}{member}" for member in archive.namelist()]
    return names


def _role(name: str) -> tuple[str, tuple[str, ...]] | None:
    """Values or labels, with the rest of the name, which a pair shares."""
    words = re.findall("[a-z0-9]+", _spaced(name))
    for role in ("labels", "values"):
        if ROLES[role] & set(words):
            rest = [word for word in words if word not in ROLES["values"] | ROLES["labels"]]
            return role, (_file(name) if _file(name) != name else "", *sorted(rest))
    return None


def _spaced(name: str) -> str:
    """Its stem, with the words of trainX or Xtest apart."""
    return re.sub("(?<=[a-z])(?=[A-Z])|(?<=^[xXyY])(?=t|v)", "_", _stem(name)).lower()


def _file(name: str) -> str:
    found = re.match(rf"(.*\.npz){INSIDE}", name, re.IGNORECASE)
    return found[1] if found else name


def _stem(name: str) -> str:
    return Path(name.removeprefix(_file(name) + INSIDE)).stem


def _labels(root: Path, name: str) -> list[str | None]:
    with _opened(root, name) as stream:
        shape, fortran, dtype = arrays.read_header(stream)
        return label_names(np.frombuffer(stream.read(), dtype).reshape(shape, order="F" if fortran else "C"))


@contextmanager
def _opened(root: Path, name: str) -> Iterator[IO[bytes]]:
    with _blaming(root / name), (root / _file(name)).open("rb") as stream:
        if _file(name) == name:
            yield stream
            return
        with zipfile.ZipFile(stream) as archive, archive.open(name.removeprefix(_file(name) + INSIDE)) as member:
            yield member


@contextmanager
def _blaming(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Unreadable as error:
        raise InputError(f"{path}: {error}.") from error
    except (ValueError, EOFError, OSError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{path}: it is damaged or cut short ({error}). Save it again.") from error
