"""One folder a class, with one .npy file a signal or a volume."""

from components.data.array_kinds import kind_of_rows
from components.data.examples import Listing
from components.data.readers.folders import by_folder
from components.data.source import Source
from components.errors import InputError, Unreadable
from components.ops import arrays


def scan(source: Source) -> Listing | None:
    names = [] if source.file or source.images else source.candidates(".npy")
    entries, findings = by_folder(names)
    misfit = None
    for entry in entries:
        path = source.root / entry.name
        try:
            with path.open("rb") as stream:
                shape, _, dtype = arrays.read_header(stream)
        except (Unreadable, OSError):  # ingest reports it
            continue
        try:
            kind = kind_of_rows((1, *shape), dtype, source.kind)
        except Unreadable as error:
            misfit = misfit or f"{path}: {error}."
            continue
        if kind != "image":
            return Listing("npy_folders", "classify", entries, findings=findings, kind=kind)
        misfit = (
            misfit or f"{path}: {list(shape)} is an image. Save those as PNG, or set data.kind to signal or volume."
        )
    if misfit:
        raise InputError(misfit)
    return None
