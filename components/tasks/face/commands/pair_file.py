"""LFW's protocol: a file of pairs, in folds."""

import csv
import re
from collections import defaultdict
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np

from convpipe.components.data.examples import file_id
from convpipe.components.data.parsing.text import read_lines
from convpipe.components.data.secrets import Secrets
from convpipe.components.data.source import Source, class_name
from convpipe.components.errors import InputError
from convpipe.components.inference.training_data import unblinding
from convpipe.components.metrics.verification import ten_fold_accuracy
from convpipe.components.tasks.face.commands.recogniser import Recogniser
from convpipe.components.tasks.face.labels import identity_of

FOLDS = 10


class Photo(NamedTuple):
    person: str
    path: Path


def score_pairs(recogniser: Recogniser, folder: Path, file: Path, secrets: Secrets) -> dict[str, float]:
    """Pairs with a person or a photo that the model trained on are left out."""
    pairs, folds = _read(file, folder)
    model = recogniser.models["model"]
    marks = {photo: (identity_of(photo.person), file_id(photo.path)) for photo in {*chain(*pairs)}}
    plain = unblinding(model.path, chain(*marks.values()), secrets, has_identities=True)
    seen = {plain.get(mark, mark) for mark in model.trained_on()}
    new = {photo for photo, own in marks.items() if seen.isdisjoint(own)}
    kept = [number for number, pair in enumerate(pairs) if new.issuperset(pair)]
    if len(set(folds[kept].tolist())) < 2:
        raise InputError(f"{file}: only {len(kept)} pairs are new to the model. Give pairs of other people.")
    vectors = {one: _largest_face(recogniser, one.path) for one in {p for n in kept for p in pairs[n]}}
    similarity, same = zip(
        *((vectors[a] @ vectors[b], a.person == b.person) for a, b in (pairs[n] for n in kept)), strict=True
    )
    accuracies = ten_fold_accuracy(similarity, same, folds[kept])
    error = float(accuracies.std(ddof=1) / len(accuracies) ** 0.5)
    return {
        "accuracy": float(accuracies.mean()),
        "standard_error": error,
        "pairs": len(kept),
        "trained_on": len(pairs) - len(kept),
    }


def _read(file: Path, folder: Path) -> tuple[list[tuple[Photo, Photo]], np.ndarray]:
    """Rows are `NAME I J` or `NAME I OTHER J`. A first row `FOLDS COUNT` says that the folds follow each other."""
    by_number = _numbered_photos(folder)
    people, pairs, stated = {person for person, _ in by_number}, list[tuple[Photo, Photo]](), None
    for count, line in read_lines(file):
        try:
            fields = _fields(line)
        except csv.Error as error:
            raise InputError(f"{file}, line {count}: {error}. Write one pair a line.") from error
        if not fields:
            continue
        if not pairs and all(map(str.isdecimal, fields)) and len(fields) < 3:
            stated = int(fields[0]) if len(fields) == 2 else None
        elif pairs or class_name(fields[0]).casefold() in people or sum(map(str.isdecimal, fields)) > 1:  # no title
            fields = [*fields[:2], fields[0], fields[2]] if len(fields) == 3 else fields
            if len(fields) != 4 or not (fields[1].isdecimal() and fields[3].isdecimal()):
                raise InputError(f"{file}, line {count}: write NAME I J, or NAME I OTHER J.")
            first, second = (by_number[class_name(name).casefold(), int(n)] for name, n in (fields[:2], fields[2:]))
            if len(first) != 1 or len(second) != 1:
                raise InputError(f"{file}, line {count}: {folder} lacks a photo NAME/..NUMBER of it, or has several.")
            pairs.append((first[0], second[0]))
    if len(pairs) < 2:
        raise InputError(f"{file}: it needs several pairs, one a line. Write NAME I J, or NAME I OTHER J.")
    places = np.arange(len(pairs))
    return pairs, places * stated // len(pairs) if stated else places % FOLDS


def _fields(line: str) -> list[str]:
    """A line's cells, without quotes and without the .0 that a spreadsheet may add to numbers."""
    separator = next((mark for mark in "\t;," if mark in line), " ")
    cells = map(str.strip, next(csv.reader([line], delimiter=separator, skipinitialspace=True)))
    return [re.sub(r"^(\d+)[.,]0+$", r"\1", cell) for cell in cells if cell]


def _numbered_photos(folder: Path) -> dict[tuple[str, int], list[Photo]]:
    if not folder.is_dir():
        raise InputError(f"{folder}: no such folder. Give the one with a folder for each person.")
    found = defaultdict(list)
    for path in (folder / name for name in Source(str(folder)).images):
        if number := re.search(r"\d+$", path.stem):
            person = class_name(path.parent.name).casefold()
            found[person, int(number[0])].append(Photo(person, path))
    return found


def _largest_face(recogniser: Recogniser, path: Path) -> np.ndarray:
    """Zero where there is none, which matches nobody."""
    found = recogniser.faces(next(recogniser.photos([path])).values())
    return found[0].embedding if found else np.zeros(recogniser.models["model"].spec.options["embedding_size"])
