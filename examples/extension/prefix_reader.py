"""A reader: one flat folder of files such as cat.1.jpg and dog.2.jpg."""

from convpipe.extend import Entry, Labels, Listing, Source


def scan(source: Source) -> Listing | None:
    """None means that the data is not in this format."""
    if not source.images or any("/" in name or name.count(".") != 2 for name in source.images):
        return None
    return Listing("prefixes", "classify", [Entry(name, Labels(name.split(".")[0])) for name in source.images])
