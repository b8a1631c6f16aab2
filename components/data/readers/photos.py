"""Any images, for a task that needs no labels."""

from convpipe.components.data.examples import UNLABELLED, Entry, Labels, Listing
from convpipe.components.data.source import Source


def scan(source: Source) -> Listing | None:
    if source.wanted != UNLABELLED or source.file or not source.images:
        return None
    return Listing("photos", UNLABELLED, [Entry(name, Labels()) for name in source.images])
