"""One folder a class, under one a split."""

import re
from collections import Counter
from pathlib import Path

from convpipe.components.data.source import is_clutter
from convpipe.components.data.writers.dataset import Dataset, write_class_list
from convpipe.components.errors import InputError

LABEL_TYPES = ("classify",)


def write(data: Dataset, folder: Path) -> None:
    spellings = Counter(name.casefold() for name in data.classes)
    for name in data.classes:
        if (
            re.search(r'[\x00-\x1f/\\:*?"<>|]', name)
            or is_clutter(name)
            or spellings[name.casefold()] > 1
            or len(name.encode()) > 255
        ):
            raise InputError(f"The class {name!r} cannot name a folder on every system. Rename it, or choose csv.")
    for _ in data.stored(folder, lambda one: f"{one.split or ''}/{one.labels.name}".lstrip("/")):
        pass
    write_class_list(data.classes, folder)
