"""What the names of files and folders say about classes."""

import posixpath
import re
from collections import Counter
from collections.abc import Collection, Sequence
from functools import lru_cache

from convpipe.components.data.source import SPLIT_WORDS, class_name, split_named, stem_of

NAME = re.compile(r"(?P<class>[^\W\d_]+(?:[-_ ][^\W\d_]+)*)[-_. ]*\(?\d[\d_-]*\)?")
# What cameras, programs and people call files whatever they show.
NO_CLASS = re.compile(
    r"(?:.*[-_ ])?(?:im|img|images?|dsc[nf]?|p|pxl|pic|pictures?|photos?|frames?|files?|scans?|screenshot|vid|video|"
    r"capture|download|copy|aug|new|old|samples?|cam|camera|gopr|dji|mvimg|wa|bild|foto)(?:[-_ ].*)?"
)
BATCH = re.compile(
    r"(batch|scene|cam|camera|session|day|week|run|part|seq|sequence|video|clip|site|shift|lot|round|upload)"
    r"[-_ ]?(\d+|[a-z])|"
    r"\d{4}[-_.]?\d\d([-_.]?\d\d)?|(mon|tues|wednes|thurs|fri|satur|sun)day"
)
LEAST_SHARE, LEAST_IMAGES = 0.9, 3


def classes_in_names(names: Sequence[str]) -> dict[str, str]:
    """By image. Nothing, unless nearly all names have one in the folders where any has, and there are several."""
    matches = ((name, NAME.fullmatch(class_name(stem_of(name)))) for name in names)
    classes = {name: found["class"] for name, found in matches if found and _may_be_a_class(found["class"].lower())}
    folders = set(map(posixpath.dirname, classes))
    among = sum(posixpath.dirname(name) in folders for name in names)
    common = [count for count in Counter(classes.values()).values() if count >= LEAST_IMAGES]
    return classes if len(common) > 1 and sum(common) >= LEAST_SHARE * among else {}


@lru_cache(1024)
def _may_be_a_class(word: str) -> bool:
    return not NO_CLASS.fullmatch(word) and word not in SPLIT_WORDS


def may_be_classes(folders: Collection[str]) -> bool:
    """Whether these names could be those of classes, and not of batches or splits."""
    others = [
        name
        for name in folders
        if BATCH.fullmatch(name.lower()) or split_named(name) or re.search("image|img", name.lower())
    ]
    return len(folders) - len(others) > 1
