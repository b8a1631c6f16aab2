"""The class in the file's name, as in cat.12.jpg or great_pyrenees_3.jpg."""

import posixpath

from convpipe.components.data.examples import Entry, Finding, Labels, Listing
from convpipe.components.data.parsing.names import classes_in_names
from convpipe.components.data.source import Source


def scan(source: Source) -> Listing | None:
    classes = {} if source.file else classes_in_names(source.images)
    if not classes:
        return None
    message = "Its name holds no class, so it is left out. Name it as the others, such as {}."
    example = posixpath.basename(next(iter(classes)))
    findings = [Finding("orphan", name, message.format(example)) for name in source.images if name not in classes]
    return Listing(
        "file_names", "classify", [Entry(name, Labels(own)) for name, own in classes.items()], findings=findings
    )
