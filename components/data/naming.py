"""A name for a model, from that of its data."""

import re
from pathlib import Path

from convpipe.components.data.source import Source
from convpipe.components.data.storage.archives import is_archive
from convpipe.components.data.storage.buckets import is_url

SPLIT_ENDING = re.compile(r"_(TRAIN|TEST)$")


def default_name(target: str) -> str:
    if is_url(target):
        return default_name("/" + Path(target).name.partition(".")[0])
    name = Path(target).name.partition(".")[0] if is_archive(target) else Source(target).root.name.rpartition(":")[2]
    if (file := Source(target).file) and (file.suffix.lower() == ".npz" or SPLIT_ENDING.search(file.stem)):
        name = SPLIT_ENDING.sub("", file.stem)  # such files of several data sets often share a folder
    return re.sub(r"[^\w.-]+", "-", name).strip(".-") or "model"
